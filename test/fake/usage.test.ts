import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { callTool, callTools, fail, reply, say, slow } from '../../src/testing/index.ts';
import { answered, lookup, start, text, user } from './setup.ts';

const marker = { cache_control: { type: 'ephemeral' } };
const THOUSAND_TOKENS = 'word'.repeat(1000);
const system = [text(THOUSAND_TOKENS, marker)];
const cached = ({ usage }) => [usage.cache_creation_input_tokens, usage.cache_read_input_tokens];

function frozenClock() {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  return (minutes) => vi.setSystemTime(Date.now() + minutes * 60_000);
}

test('a marked prefix is written once, then read, and the input adds up to the count', async () => {
  const { stream, sdk, claude } = await start([say('Yes')]);
  expect(cached(await stream({ system }))).toEqual([1000, 0]);
  const { usage } = await stream({ system, messages: [user('Another goal')] });
  expect(usage).toMatchObject({ cache_read_input_tokens: 1000, input_tokens: 3, output_tokens: 1 });
  expect(usage).toMatchObject(claude.requests[1].usage);
  const counted = await sdk.messages.countTokens({
    model: 'claude-opus-5-6',
    system,
    messages: [user('Another goal')],
  });
  expect(counted).toEqual({ input_tokens: 1003 });
});

test("a prefix under the model's minimum is not cached, and models share nothing", async () => {
  const { ask } = await start([say('Yes')]);
  await ask({ system });
  expect(cached(await ask({ system, model: 'claude-haiku-4-5' }))).toEqual([0, 0]);
  expect(cached(await ask({ system, model: 'claude-sonnet-5-6' }))).toEqual([1000, 0]);
});

test('a top-level marker caches the history, which a change of tool_choice loses', async () => {
  const { ask } = await start([callTools(...Array(30).fill(['lookup'])), say('Yes')]);
  const request = { system, ...marker, messages: [user(THOUSAND_TOKENS)] };
  const messages = answered(request.messages, await ask(request));
  expect((await ask({ ...request, messages })).usage).toMatchObject({ input_tokens: 0, cache_read_input_tokens: 2000 });
  expect(cached(await ask({ ...request, messages, tool_choice: { type: 'none' } }))[1]).toBe(1000);
  expect(cached(await ask({ ...request, tools: [lookup] }))[1]).toBe(0);
});

test.each([
  [19, 1000],
  [20, 0],
])('a marker %i blocks past an entry reads %i tokens', async (blocks, read) => {
  const { ask } = await start([say('Yes')]);
  await ask({ ...marker, messages: [user(THOUSAND_TOKENS)] });
  const messages = [user([text(THOUSAND_TOKENS), ...Array(blocks).fill(text('More'))])];
  expect(cached(await ask({ ...marker, messages }))[1]).toBe(read);
});

test('an entry lives five minutes from its last read, or an hour', async () => {
  const pass = frozenClock();
  const { ask } = await start([say('Yes')]);
  const long = { system: [text('hour'.repeat(1000), { cache_control: { type: 'ephemeral', ttl: '1h' } })] };
  expect((await ask(long)).usage.cache_creation.ephemeral_1h_input_tokens).toBe(1000);
  const reads = [];
  for (const minutes of [0, 4, 4, 6]) {
    pass(minutes);
    reads.push(cached(await ask({ system }))[1]);
  }
  expect(reads).toEqual([0, 1000, 1000, 0]);
  expect(cached(await ask(long))).toEqual([0, 1000]);
});

test('cacheTtlMs shortens the life of an entry', async () => {
  const pass = frozenClock();
  const { ask } = await start([say('Yes')], { cacheTtlMs: 1000 });
  await ask({ system });
  pass(1);
  expect(cached(await ask({ system }))).toEqual([1000, 0]);
});

test('an entry is not usable until a response begins', async () => {
  const turns = { Fail: fail(500), Wait: slow(say('Late'), 600_000), Hi: say('Yes') };
  const { ask, claude } = await start(({ goal }) => turns[goal]);
  await ask({ system, messages: [user('Fail')] }).catch(() => {});
  ask({ system, messages: [user('Wait')] }).catch(() => {});
  await expect.poll(() => claude.requests[1]?.usage).toBeDefined();
  expect(cached(await ask({ system }))).toEqual([1000, 0]);
});

test('a reply longer than max_tokens is cut, and comes whole with a higher limit', async () => {
  const { stream, claude } = await start([say(THOUSAND_TOKENS)]);
  expect(await stream({ max_tokens: 2 })).toMatchObject({
    stop_reason: 'max_tokens',
    content: [{ type: 'thinking' }, { text: 'wordword' }],
    usage: { output_tokens: 2 },
  });
  expect(await stream({ max_tokens: 1000 })).toMatchObject({ stop_reason: 'end_turn' });

  claude.script([callTool('lookup', { a: 1, b: THOUSAND_TOKENS })]);
  const cut = await stream({ max_tokens: 10 });
  expect(cut).toMatchObject({ stop_reason: 'max_tokens', content: [{}, { type: 'tool_use' }] });
  expect(cut.content[1].input.b).not.toBe(THOUSAND_TOKENS);
});

test('an image costs a fixed amount, and a script may set usage', async () => {
  const { ask } = await start([reply({ content: 'Yes', usage: { output_tokens: 77 } })]);
  const source = { type: 'base64', media_type: 'image/png', data: 'AAAA'.repeat(100_000) };
  const { usage } = await ask({ messages: [user([{ type: 'image', source }])] });
  expect(usage).toMatchObject({ input_tokens: 1600, output_tokens: 77 });
});

test('any text streams back whole, and costs at most a token a byte', async () => {
  const { stream } = await start(({ goal }) => say(goal));
  const goals = fc.string({ unit: 'binary', minLength: 1, maxLength: 80 }).filter((goal) => goal.trim() !== '');
  const echoes = fc.asyncProperty(goals, async (goal) => {
    const { content, usage } = await stream({ messages: [user(goal)] });
    expect(content[1].text).toBe(goal);
    expect(Math.max(usage.input_tokens, usage.output_tokens)).toBeLessThanOrEqual(Buffer.byteLength(goal));
  });
  await fc.assert(echoes, { seed: 1, numRuns: 50 });
});
