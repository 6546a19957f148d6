import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import {
  broken,
  callTool,
  callTools,
  dropConnection,
  fail,
  loadScript,
  once,
  rateLimited,
  raw,
  reply,
  say,
  slow,
} from '../../src/testing/index.ts';
import { answered, assistant, callsOf, start, text, textOf, user } from './setup.ts';

const goal = [user('Hi')];
const none = { tool_choice: { type: 'none' } };

test('conversations share one list, each at its own place, even with the same goal', async () => {
  const { stream, claude } = await start([callTool('a'), callTools(['b', { n: 1 }], ['c']), say({ done: true })]);
  const converse = async (goal) => {
    const said = [];
    for (let messages = [user(goal)]; ; ) {
      const message = await stream({ messages });
      said.push(...callsOf(message).map(({ name }) => name));
      if (message.stop_reason === 'end_turn') return [...said, textOf(message)];
      messages = answered(messages, message);
    }
  };
  const all = await Promise.all(Array.from({ length: 30 }, (_, i) => converse(`Goal ${i % 3}`)));
  expect(all).toEqual(Array(30).fill(['a', 'b', 'c', '{"done":true}']));
  expect(claude.rejected).toEqual([]);
});

test('a history that is asked again gets the same turn, with new ids', async () => {
  const { ask } = await start([callTool('a'), say('Done')]);
  const [first, second] = [await ask(), await ask()];
  expect(callsOf(second)[0].name).toBe('a');
  expect(callsOf(second)[0].id).not.toBe(callsOf(first)[0].id);
  expect(textOf(await ask({ messages: answered(goal, first) }))).toBe('Done');
});

const call = { type: 'tool_use', id: 'same', name: 'a' };
test.each(
  Object.entries({
    fail: fail(500),
    rateLimited: rateLimited(1),
    broken: broken(say('No'), 'ends_early'),
    dropConnection: dropConnection(),
    raw: raw({ status: 502, body: '<html>' }),
    'a slow fault': slow(fail(529), 1),
    once: once(say('No')),
    'an empty reply': say(''),
    'duplicate ids': reply({ content: [call, call] }),
    ...Object.fromEntries(
      ['max_tokens', 'refusal', 'schema_enforcement_failed', 'model_context_window_exceeded', 'novel'].map(
        (stopReason) => [stopReason, reply({ content: 'No', stopReason })],
      ),
    ),
  }),
)('the script moves past %s when asked again', async (_, turn) => {
  const { stream } = await start([turn, say('Yes')]);
  await stream().catch(() => {});
  expect([textOf(await stream()), textOf(await stream())]).toEqual(['Yes', 'Yes']);
});

test('the script moves past an id that the conversation has used', async () => {
  const again = callTool('a', {}, { id: 'same' });
  const { ask } = await start([again, again, say('Done')]);
  const messages = answered(goal, await ask());
  expect(callsOf(await ask({ messages }))).toMatchObject([{ id: 'same' }]);
  expect(textOf(await ask({ messages }))).toBe('Done');
});

test('each of two replies to one history is followed by its own next turn', async () => {
  const { ask } = await start([once(callTool('a')), callTool('b'), say('Done')]);
  const [a, b] = [await ask(), await ask()];
  expect(callsOf(await ask({ messages: answered(goal, a) }))).toMatchObject([{ name: 'b' }]);
  expect(textOf(await ask({ messages: answered(goal, b) }))).toBe('Done');
});

test.each([
  ['message', [...goal, user('Answer, please')]],
  ['block', [user([text('Hi'), text('Answer, please')])]],
])('a %s added after an empty reply keeps the place', async (_, messages) => {
  const { ask } = await start([say(''), callTool('a'), say('Done')]);
  await ask();
  expect(textOf(await ask({ messages: answered(messages, await ask({ messages })) }))).toBe('Done');
});

test('a paused turn is continued with no user message', async () => {
  const pause = (content) => reply({ content, stopReason: 'pause_turn' });
  const { ask } = await start([pause('One'), pause('Two'), say('Three')]);
  const messages = [...goal];
  for (const expected of ['One', 'Two', 'Three']) {
    const message = await ask({ messages });
    expect(textOf(message)).toBe(expected);
    messages.push(assistant(message.content));
  }
});

test('a last turn skips the calls, and leaves them for a redrive', async () => {
  const { ask } = await start([callTool('a'), callTool('b'), say('Stuck')]);
  const messages = answered(goal, await ask());
  expect(textOf(await ask({ messages: [...messages, user('What is left?')], ...none }))).toBe('Stuck');
  expect(callsOf(await ask({ messages }))).toMatchObject([{ name: 'b' }]);
});

test.each([[[callTool('a')]], [() => callTool('a')]])('a last turn with only calls left gets a sentence', async (s) => {
  const { ask } = await start(s);
  expect(textOf(await ask(none))).toContain('unresolved');
});

test('a script that has run out says so, and a new one starts at its first turn', async () => {
  const { ask, claude } = await start([callTool('a')]);
  const messages = answered(goal, await ask());
  await expect(ask({ messages })).rejects.toMatchObject({ status: 400, message: expect.stringContaining('run out') });
  claude.script([say('Fixed')]);
  expect(textOf(await ask({ messages }))).toBe('Fixed');
  expect(claude.rejected).toEqual([]);
});

test('a probe does not touch the script', async () => {
  const { ask, claude } = await start([once(say('First'))]);
  expect(await ask({ max_tokens: 1 })).toMatchObject({ stop_reason: 'max_tokens', usage: { output_tokens: 1 } });
  expect(textOf(await ask())).toBe('First');
  expect(claude.requests.map(({ probe }) => probe)).toEqual([true, false]);
});

test('a function sees the goal, the step and the results, and may return a list', async () => {
  const seen = [];
  const { ask } = await start(async (request) => {
    seen.push(request);
    return [callTool('a', {}, { id: 'c1' }), say(request.goal)];
  });
  expect(textOf(await ask({ messages: answered(goal, await ask(), 'found') }))).toBe('Hi');
  expect(seen).toMatchObject([
    { goal: 'Hi', step: 1, results: [], lastTurn: false, body: { max_tokens: 1000 } },
    { step: 2, results: [{ callId: 'c1', tool: 'a', text: 'found', isError: false }] },
  ]);
});

test('a function that throws or returns no turn gives a 400 that says so', async () => {
  const { ask, claude } = await start(() => Promise.reject(new Error('Oops')));
  await expect(ask()).rejects.toThrow(/400.*script failed.*Oops/);
  claude.script(() => undefined);
  await expect(ask()).rejects.toThrow(/400.*What it returned is not valid/);
});

test('a JSON file is a script, and a wrong one names the file and the field', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'script-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const file = join(folder, 'script.json');
  await expect(loadScript(file)).rejects.toThrow(/script\.json cannot be read/);

  const turns = [once(slow(broken(callTool('a'), 'cut'), 5)), rateLimited(2), say('Done')];
  await writeFile(file, JSON.stringify(turns));
  expect(await loadScript(file)).toEqual(turns);

  await writeFile(file, '[{ "kind": "fail", "status": "500" }]');
  await expect(loadScript(file)).rejects.toThrow(/script\.json is not valid: 0\.status/);
});
