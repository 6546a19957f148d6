import { once as onceEmitted } from 'node:events';
import { readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { context, propagation, SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { callTool, callTools, fail, say } from 'stepherd/testing';
import { afterAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { projectWith } from '../cli/project.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
afterAll(() => {
  for (const api of [trace, context, propagation]) api.disable();
});
beforeEach(() => exporter.reset());

const [TRACE, SPAN] = ['a1'.repeat(16), 'b2'.repeat(8)];
const tracer = trace.getTracer('test');
const named = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
const idOf = (span) => span.spanContext().spanId;
const parentOf = (span) => span.parentSpanContext?.spanId;
const traces = () => [...new Set(exporter.getFinishedSpans().map((span) => span.spanContext().traceId))];
const drain = (fleet) => Promise.all(fleet.workers.map((worker) => worker.close()));
const lookingFleet = (tool = spyTool('look', 'read')) =>
  fleetOf({ agents: [agentWith([tool])], script: [callTool('look'), say('Done.')] });

test("a run with no producer's trace is one trace across workers, rooted at its first step", async () => {
  const query = async () => {
    await new Promise(setImmediate);
    tracer.startSpan('query').end();
  };
  const fleet = await lookingFleet(spyTool('look', 'once', query, { needsApproval: () => true }));
  const { id, pending } = await fleet.run('Hello');
  await drain(fleet);
  await fleet.startWorker();
  await fleet.approve(id, pending[0].callId);
  const run = await fleet.wait(id);
  await drain(fleet);

  const steps = named('invoke_agent helper');
  const chats = named('chat claude-opus-5-6');
  expect(traces()).toHaveLength(1);
  expect(exporter.getFinishedSpans()).toHaveLength(7);
  expect(steps.map(parentOf)).toEqual([undefined, idOf(steps[0]), idOf(steps[0])]);
  expect(chats.map(parentOf)).toEqual([idOf(steps[0]), idOf(steps[2])]);
  expect(named('execute_tool look').map(parentOf)).toEqual([idOf(steps[1])]);
  expect(named('query').map(parentOf)).toEqual(named('execute_tool look').map(idOf));
  expect(steps.map(({ attributes }) => attributes)).toMatchObject([
    { 'gen_ai.conversation.id': id, 'stepherd.step': 1, 'stepherd.reason': 'approval' },
    { 'stepherd.step': 1, 'stepherd.outcome': 'continue' },
    { 'stepherd.step': 2, 'stepherd.outcome': 'completed' },
  ]);
  const [first, second] = chats.map(({ attributes }) => attributes);
  expect(first['gen_ai.response.finish_reasons']).toEqual(['tool_use']);
  expect(first['gen_ai.usage.output_tokens'] + second['gen_ai.usage.output_tokens']).toBe(run.usage.output_tokens);
});

test('a run continues the span that was active at enqueue', async () => {
  const fleet = await lookingFleet();

  const producer = await tracer.startActiveSpan('checkout', (span) => fleet.run('Hello').then(() => span));
  await drain(fleet);

  expect(named('invoke_agent helper').map(parentOf)).toEqual([idOf(producer), idOf(producer)]);
});

test("a goal's traceparent is continued, and is no part of what the goal is", async () => {
  const fleet = await lookingFleet();

  const { id } = await fleet.run('Hello', { traceparent: `00-${TRACE}-${SPAN}-01` });
  await drain(fleet);

  expect(traces()).toEqual([TRACE]);
  expect(named('invoke_agent helper').map(parentOf)).toEqual([SPAN, SPAN]);
  expect(await fleet.enqueue({ agent: 'helper', goal: 'Hello', id })).toEqual({ id, created: false });
});

test('a trace that its producer did not sample gets no spans, not even from a tool', async () => {
  const fleet = await lookingFleet(spyTool('look', 'read', () => tracer.startSpan('query').end()));

  await fleet.run('Hello', { traceparent: `00-${TRACE}-${SPAN}-00` });
  await drain(fleet);

  expect(traces()).toEqual([]);
});

test.for(['nonsense', `00-${'0'.repeat(32)}-${SPAN}-01`, 42])('the traceparent %j is ignored', async (traceparent) => {
  const fleet = await lookingFleet();

  expect((await fleet.run('Hello', { traceparent })).status).toBe('completed');
  await drain(fleet);

  expect(traces()).toHaveLength(1);
  expect(parentOf(named('invoke_agent helper')[0])).toBeUndefined();
});

test("failures are marked by code, and no span holds anyone's text", async () => {
  const tools = [
    spyTool('throws', 'read', () => Promise.reject(new Error('secret'))),
    spyTool('hangs', 'read', () => new Promise(() => {}), { timeoutMs: 500 }),
    spyTool('works', 'read', () => 'secret'),
  ];
  const calls = callTools(['throws', { q: 'secret' }], ['hangs'], ['works'], ['secret']);
  const fleet = await fleetOf({ agents: [agentWith(tools)], script: [calls, fail(400, { message: 'secret' })] });

  await fleet.run('secret', { context: { who: 'secret' } });
  await drain(fleet);

  const spans = exporter
    .getFinishedSpans()
    .map(({ name, attributes, status, events }) => ({ name, attributes, status, events }));
  const failed = spans.filter(({ status }) => status.code === SpanStatusCode.ERROR);
  expect(Object.fromEntries(failed.map(({ name, attributes }) => [name, attributes['error.type']]))).toEqual({
    'execute_tool throws': '_OTHER',
    'execute_tool hangs': 'timeout',
    'chat claude-opus-5-6': 'request_rejected',
    'invoke_agent helper': 'request_rejected',
  });
  expect(JSON.stringify(spans)).not.toContain('secret');
});

test("the manual's file has `stepherd worker` send its spans, up to the last", async () => {
  const received = [];
  const collector = createServer(async (request, response) => {
    const { resourceSpans } = await json(request);
    received.push(...resourceSpans[0].scopeSpans.flatMap(({ spans }) => spans.map(({ name }) => name)));
    response.end('{}');
  });
  await onceEmitted(collector.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void collector.close());
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  const manual = readFileSync(new URL('../../docs/monitoring.md', import.meta.url), 'utf8');
  const { start, folder } = await projectWith({
    script: [say('Done.')],
    files: { 'tracing.mjs': /^```js\n(.*?)^```/ms.exec(manual)[1] },
    env: {
      REDIS_URL: fleet.redisUrl,
      NODE_OPTIONS: /NODE_OPTIONS='(.*?)'/.exec(manual)[1],
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
    },
  });
  symlinkSync(fileURLToPath(new URL('../../node_modules', import.meta.url)), join(folder, 'node_modules'));
  const worker = start(['worker']);

  await fleet.run('Hello');
  await worker.stop();

  expect(received.sort()).toEqual(['chat claude-opus-5-6', 'invoke_agent helper']);
});
