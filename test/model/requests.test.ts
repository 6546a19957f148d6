import { once } from 'node:events';
import { createServer } from 'node:http';
import Anthropic from '@anthropic-ai/sdk';
import { callTool, fail, replay, say, slow } from 'stepherd/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Claude } from '../../src/model/claude.ts';
import { measure } from '../../src/model/cost.ts';
import { Direct } from '../../src/model/direct.ts';
import { probeOf } from '../../src/model/request.ts';
import { play } from '../loop/setup.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';

const LONG = 'Be exact about money. '.repeat(200);
const steps = [callTool('look', { n: 1 }), callTool('look', { n: 2 }), say('Done.')];

test.each([
  ['a system prompt', { system: LONG }, {}],
  ['tools alone', { system: undefined }, { description: LONG }],
])('with %s, each step reads its history from the cache, and the next run the prefix', async (_name, agent, tool) => {
  const { fleet, requests } = await play([spyTool('look', 'read', () => LONG, tool)], steps, { agent });
  await fleet.run('Another goal');

  const [first, second, third, next] = requests.map(({ usage }) => usage);
  expect(first.cache_read_input_tokens).toBe(0);
  expect(second.cache_read_input_tokens).toBe(first.cache_creation_input_tokens);
  expect(third.cache_read_input_tokens).toBe(second.cache_read_input_tokens + second.cache_creation_input_tokens);
  expect(next.cache_read_input_tokens).toBeGreaterThan(LONG.length / 4);
});

test('an agent without tools does not pay to cache a history that it will never read', async () => {
  const { requests } = await play([], [say('Done.')], { agent: { system: LONG, effort: 'low' } });

  expect(requests[0].body).toMatchObject({ system: [{ cache_control: {} }], output_config: { effort: 'low' } });
  expect(JSON.stringify(requests[0].body.messages)).not.toContain('cache_control');
});

test('thinking goes back byte for byte, and an input as it came though the tool changed it', async () => {
  const content = [
    { type: 'thinking', thinking: ' é e\u0301 🐑 \\ud800 "\u2028\0\r\n', signature: 'c2ln+/==' },
    { type: 'redacted_thinking', data: 'b3BhcXVl' },
    { type: 'tool_use', id: 'toolu_1', name: 'look', input: { z: { n: 1 }, a: [] } },
  ];
  const message = { model: 'claude-opus-5-6', role: 'assistant', content, stop_reason: 'tool_use', usage: {} };
  const look = spyTool('look', 'read', (input) => Object.assign(input.z ?? {}, { n: 2 }));
  const { requests } = await play([look], [replay(message), ...steps], { workers: 2 });

  expect(requests).toHaveLength(4);
  for (const { body } of requests.slice(1))
    expect(JSON.stringify(body.messages[1].content)).toBe(JSON.stringify(content));
});

test('pings keep a slow stream alive', async () => {
  const { run, requests } = await play([], [slow(say('Done.'), 1500)], { idleMs: 1000 });

  expect(run.status).toBe('completed');
  expect(requests).toHaveLength(1);
});

test("a user's own SDK client is used, with its headers and without its retries", async () => {
  const script = [fail(500), ...steps];
  const fleet = await fleetOf({ agents: [agentWith([spyTool('look', 'read')])], script, workers: 0 });
  const spy = vi.fn(fetch);
  const options = { baseURL: fleet.claude.url, apiKey: 'own', fetch: spy, defaultHeaders: { 'x-team': 'ops' } };
  await fleet.startWorker({ anthropic: new Anthropic(options) });

  const run = await fleet.run('Help me 🐑');

  expect(run).toMatchObject({ status: 'completed', steps: 3 });
  expect(spy.mock.calls.map(([, { headers }]) => headers.get('x-team'))).toEqual(new Array(4).fill('ops'));
  expect((await fleet.timeline(run.id)).events).toContainEqual(expect.objectContaining({ reason: 'retry' }));
});

test("a direct request has the address and the headers of the SDK's own", async () => {
  vi.stubEnv('ANTHROPIC_CUSTOM_HEADERS', 'x-team: billing');
  const seen = [];
  const server = createServer(({ url, headers }, response) => response.end(String(seen.push({ url, headers }))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const baseURL = `http://127.0.0.1:${server.address().port}/gateway/`;
  const direct = new Direct('key', baseURL);
  onTestFinished(() => direct.close().then(() => server.close().closeAllConnections()));
  const params = { model: 'claude-opus-5-6', max_tokens: 99, stream: true, messages: [] };

  await direct.send(Buffer.from(JSON.stringify(params)), { onHeaders() {}, onChunk() {} }).done;
  await new Anthropic({ baseURL, apiKey: 'key' }).messages.create(params).asResponse();

  // These three are added by `fetch`, and not by the SDK.
  const { 'accept-language': _a, 'accept-encoding': _b, 'sec-fetch-mode': _c, ...headers } = seen[1].headers;
  expect(seen[0]).toEqual({ url: '/gateway/v1/messages', headers: { ...headers, 'x-team': 'billing' } });
});

const EVENTS = [
  { type: 'message_start', message: { model: 'claude-opus-5-6', usage: {} } },
  { type: 'message_delta', delta: { stop_reason: 'end_turn' } },
  { type: 'message_stop' },
].reduce((text, event) => `${text}data: ${JSON.stringify(event)}\n\n`, '');

test.each([
  ['a 203 from a gateway is a reply', (response) => response.writeHead(203).end(EVENTS), { kind: 'reply' }],
  ['a 204 is retried', (response) => response.writeHead(204).end(), { kind: 'transient' }],
  [
    'a whole reply is kept though its connection is then cut',
    (response) => response.write(EVENTS, () => response.socket.end()),
    { kind: 'reply' },
  ],
  [
    'a redirect is not followed, and says what to do',
    (response) => response.writeHead(308, { location: '/elsewhere' }).end(),
    { kind: 'rejected', message: expect.stringMatching(/^308: A redirect.*ANTHROPIC_BASE_URL/) },
  ],
])('%s', async (_name, respond, answer) => {
  const server = createServer((_request, response) => respond(response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const claude = new Claude({ apiKey: 'key', baseUrl: `http://127.0.0.1:${server.address().port}` });
  onTestFinished(() => claude.close().then(() => server.close().closeAllConnections()));

  expect(await claude.ask(probeOf('claude-opus-5-6'), new AbortController().signal)).toMatchObject(answer);
});

test.each([
  [{ apiKey: 'sk-ant\nsecret' }, /key has a line break/],
  [{ apiKey: 'sk-ant-secret…' }, /key has a line break/],
  [{ apiKey: 'key', baseUrl: 'localhost:8080' }, /ANTHROPIC_BASE_URL/],
])('%j is refused at start, since no request could be sent', (options, message) => {
  expect(() => new Claude(options)).toThrow(message);
});

const M = 1_000_000;
const each = { input_tokens: M, output_tokens: M, cache_creation_input_tokens: M, cache_read_input_tokens: M };

test.each([
  ['claude-opus-5-6', each, 4 + 20 + 5 + 0.2],
  ['claude-sonnet-5-6', each, 2 + 10 + 2.5 + 0.1],
  ['claude-fable-5-2', each, 8 + 40 + 10 + 0.2],
  ['claude-haiku-4-5-20251001', each, 1 + 5 + 1.25 + 0.1],
  ['claude-haiku-5-5', { input_tokens: 100_000 }, 0.01],
  ['claude-haiku-5-5', { input_tokens: 100_000, cache_read_input_tokens: 100_000 }, 0.055],
  ['claude-opus-5-6', { cache_creation_input_tokens: M, cache_creation: { ephemeral_1h_input_tokens: M / 2 } }, 6.5],
  ['claude-opus-5-5', { input_tokens: M, inference_geo: 'us', speed: 'fast' }, 8.8],
  ['claude-opus-5-6', { input_tokens: null, server_tool_use: { web_search_requests: 3 } }, 0.03],
  ['claude-opus-5-6', { input_tokens: 1, iterations: [{ input_tokens: M }, { output_tokens: M }] }, 24],
])('%s prices %j', (model, usage, usd) => {
  expect(measure(usage, model, 'claude-opus-5').costUsd).toBeCloseTo(usd, 9);
});

test('a model with no known price has tokens and no cost', async () => {
  const { run } = await play([], [say('Done.')], {
    agent: { model: 'claude-next' },
    claude: { models: ['claude-next'] },
  });

  expect(run).toMatchObject({ status: 'completed', costUsd: null });
  expect(run.usage.output_tokens).toBeGreaterThan(0);
});
