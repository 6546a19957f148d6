import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { APIConnectionError } from '@anthropic-ai/sdk';
import { expect, test } from 'vitest';
import {
  broken,
  callTool,
  dropConnection,
  fail,
  rateLimited,
  raw,
  replay,
  reply,
  say,
  slow,
  startFakeClaude,
} from '../../src/testing/index.ts';
import { answered, assistant, callsOf, start, text, textOf, user } from './setup.ts';

const sentence = say('A sentence that is long enough for several deltas.');

/** The types of the events that arrive, and the error that ends them, if any. */
async function readEvents(stream) {
  const types = [];
  try {
    for await (const event of await stream) types.push(event.delta?.type ?? event.type);
    return { types };
  } catch (error) {
    return { types, error };
  }
}

test('a stream and a JSON answer hold the same reply, behind signed, empty thinking', async () => {
  const content = [text('Let me look.'), { type: 'tool_use', id: 'c1', name: 'lookup', input: { q: 'harbour 😀' } }];
  const { ask, stream, sdk, params } = await start([reply({ content })]);
  const thinking = { type: 'thinking', thinking: '', signature: expect.stringMatching(/.{20}/) };
  const expected = { content: [thinking, ...content], stop_reason: 'tool_use', model: 'claude-opus-5-6' };
  expect(await stream()).toMatchObject(expected);
  expect(await ask()).toMatchObject(expected);
  expect(await ask({ model: 'claude-opus-4-8' })).toMatchObject({ content });

  const response = await sdk.messages.create(params({ stream: true })).asResponse();
  const events = await response.text();
  expect(response.headers.get('request-id')).toMatch(/^req_/);
  for (const delta of [/text_delta/g, /input_json_delta/g]) expect(events.match(delta).length).toBeGreaterThan(1);
  expect(events).toContain('event: ping');
});

test("faults arrive as the SDK's errors, and are not counted as rejected", async () => {
  const { ask, claude } = await start([
    fail(529),
    fail(429, { errorCode: 'enforced_spend_limit_reached', message: 'No more' }),
    rateLimited(7),
    fail(502, { body: '<html>' }),
    dropConnection(),
  ]);
  const failure = () => ask().catch((error) => error);
  expect(await failure()).toMatchObject({ type: 'overloaded_error', requestID: expect.stringMatching(/^req_/) });
  expect(await failure()).toMatchObject({ errorCode: 'enforced_spend_limit_reached', apiMessage: 'No more' });
  expect((await failure()).headers.get('retry-after')).toBe('7');
  expect((await failure()).message).toContain('<html>');
  expect(await failure()).toBeInstanceOf(APIConnectionError);
  expect(claude.requests.map(({ status }) => status)).toEqual([529, 429, 429, 502, 0]);
  expect(claude.rejected).toEqual([]);
});

test.each([
  ['cut', expect.any(APIConnectionError)],
  ['ends_early', undefined],
  ['error_event', expect.objectContaining({ type: 'overloaded_error', status: undefined })],
])('a stream broken by %s never reaches message_stop, nor does a JSON answer parse', async (how, error) => {
  const { ask } = await start(() => broken(sentence, how));
  const seen = await readEvents(ask({ stream: true }));
  expect(seen.types).not.toContain('message_stop');
  expect(seen.error).toEqual(error);
  await expect(ask()).rejects.toThrow();
});

test.each([
  ['silent', broken(sentence, 'silent'), 'text_delta'],
  ['slow', slow(sentence, 600_000), /message_start[\s\S]*ping[\s\S]*ping/],
])('a %s stream stays open until the client leaves, which the fake notices', async (_, turn, expected) => {
  const { ask, sdk, params, claude } = await start([turn]);
  const response = await sdk.messages.create(params({ stream: true })).asResponse();
  let events = '';
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    events += chunk;
    if (events.match(expected)) break;
  }
  expect(events).not.toContain('message_stop');
  await expect.poll(() => claude.requests[0].aborted).toBe(true);
  claude.script([slow(sentence, 5)]);
  expect(await ask()).toMatchObject({ stop_reason: 'end_turn' });
});

test('an outage answers everything until it is cleared, and a retired model is gone', async () => {
  const { ask, sdk, claude } = await start([say('Yes')], { contextWindow: 500 });
  claude.outage(fail(401));
  await expect(ask()).rejects.toMatchObject({ status: 401 });
  await expect(ask({ max_tokens: 1 })).rejects.toMatchObject({ status: 401 });
  await expect(sdk.models.retrieve('claude-opus-5-6')).rejects.toMatchObject({ status: 401 });
  claude.outage(undefined);
  expect(textOf(await ask())).toBe('Yes');
  expect(await sdk.models.retrieve('claude-opus-5-6')).toMatchObject({ max_input_tokens: 500, max_tokens: 128_000 });

  claude.retire('claude-opus-5-6');
  await expect(ask()).rejects.toMatchObject({ status: 404, apiMessage: 'model: claude-opus-5-6' });
  expect(claude.rejected).toEqual([]);
});

test('a port in use and a wrong script fail with the cause', async () => {
  const { claude } = await start();
  await expect(startFakeClaude({ port: Number(new URL(claude.url).port) })).rejects.toThrow(
    /cannot listen.*EADDRINUSE/,
  );
  expect(() => claude.script([callTool('a'), 'Done'])).toThrow(/The script is not valid: 1/);
});

const RECORDED = resolve(import.meta.dirname, '../../../shared/recorded');

test('recorded streams survive raw and replay, and are accepted back', async ({ skip }) => {
  skip(!existsSync(RECORDED), `There are no recordings in ${RECORDED}`);
  const files = readdirSync(RECORDED).filter((file) => file.endsWith('.sse'));
  expect(files).not.toEqual([]);
  for (const file of files) {
    const { sdk, params, claude } = await start([
      raw({ body: readFileSync(`${RECORDED}/${file}`, 'utf8') }),
      say('Yes'),
    ]);
    const stream = (more) => sdk.beta.messages.stream(params(more)).finalMessage();
    const message = JSON.parse(JSON.stringify(await stream()));

    const content = message.content.filter((block) => block.text?.trim() !== '');
    const goal = [user('Hi')];
    const next = message.stop_reason === 'pause_turn' ? [] : [user('Go on')];
    const messages = callsOf(message).length ? answered(goal, { content }) : [...goal, assistant(content), ...next];
    expect(textOf(await stream({ messages })), file).toBe('Yes');

    claude.script([replay(message), replay(message)]);
    expect(await stream(), file).toMatchObject(message);
    expect(await sdk.messages.create(params()), file).toEqual(message);
  }
});
