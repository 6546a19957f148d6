import { broken, callTool, once, reply, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { resultsSent, spyTool } from '../support/fleet.ts';
import { play, stepsOf } from './setup.ts';

const text = (text) => ({ type: 'text', text });
const use = (fields = {}) => ({ type: 'tool_use', name: 'pay', input: {}, ...fields });
const stop = (stopReason, content = [text('Partly'), use()], more = {}) => reply({ content, stopReason, ...more });
const thrice = (turn) => [turn, turn, turn];
const completed = (output) => ({ status: 'completed', reason: 'end_turn', output, steps: 1 });
const failed = (reason) => ({ status: 'failed', reason, output: null, steps: 0 });
const refused = { status: 'refused', output: null, steps: 0, message: expect.stringContaining('cyber') };
const empty = stop('end_turn', []);
const deep = JSON.parse(`${'{"a":'.repeat(120)}1${'}'.repeat(120)}`);

test.each([
  ['end_turn joins its text blocks', [stop('end_turn', [text('One, '), text('two.')])], completed('One, two.')],
  ['stop_sequence completes', [stop('stop_sequence', [text('One')])], completed('One')],
  [
    'end_turn with a call that has no input',
    thrice(once(stop('end_turn', [use(), use({ input: [] })]))),
    failed('invalid_reply'),
  ],
  ['an empty reply is asked for again', [empty, say('Here.')], completed('Here.')],
  ['a second empty reply fails', [empty, stop('end_turn', [text(' \n')])], failed('empty_reply')],
  ['a cut reply is asked for again', [stop('max_tokens'), say('Whole.')], completed('Whole.')],
  ['a third cut reply fails', thrice(stop('max_tokens')), failed('truncated')],
  ['a refusal names its category', [stop('refusal', undefined, { stopDetails: { category: 'cyber' } })], refused],
  ['a reply off its schema is asked for again', [stop('schema_enforcement_failed'), say('Fit.')], completed('Fit.')],
  ['a third reply off its schema fails', thrice(stop('schema_enforcement_failed')), failed('invalid_reply')],
  ['two calls with one id', thrice(stop('tool_use', [use({ id: 'a' }), use({ id: 'a' })])), failed('invalid_reply')],
  ['a call with a bad id', thrice(once(stop('tool_use', [use({ id: 'a b' })]))), failed('invalid_reply')],
  ['an input that is a list', thrice(once(callTool('pay', [1]))), failed('invalid_reply')],
  ['an input nested too deep', thrice(once(callTool('pay', deep))), failed('invalid_reply')],
  ['tool_use with no call', thrice(once(stop('tool_use', [text('Hm')]))), failed('invalid_reply')],
  ['a full context window fails', [stop('model_context_window_exceeded')], failed('context_window')],
  ['an unknown stop reason fails', [stop('sunspots')], failed('unknown_stop_reason')],
])('%s: no call runs, and every reply is paid for', async (_name, turns, expected) => {
  const pay = spyTool('pay', 'once');
  const usage = { input_tokens: 1000, output_tokens: 100, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };
  const { fleet, run, requests } = await play(
    [pay],
    turns.map((turn) => ({ ...turn, usage })),
  );

  expect(run).toMatchObject(expected);
  expect(pay.execute).not.toHaveBeenCalled();
  expect(requests).toHaveLength(turns.length);
  expect(run.usage).toMatchObject({ input_tokens: 1000 * turns.length, output_tokens: 100 * turns.length });
  expect(run.costUsd).toBeCloseTo(0.006 * turns.length, 9);
  expect((await fleet.deadLetters.list()).items).toHaveLength(run.status === 'failed' ? 1 : 0);
});

test('a reply is kept less its blank text, unknown blocks included, and answered in order in one message', async () => {
  const novel = { type: 'hologram', depth: 3 };
  const content = [text(''), novel, use({ id: 'b' }), text(' '), use({ id: 'a', name: 'nothing' })];
  const { run, requests } = await play([spyTool('pay', 'read')], [reply({ content, thinking: false }), say('Done.')]);

  expect(run).toMatchObject({ status: 'completed', steps: 2, toolErrors: 1 });
  expect(requests[1].body.messages.slice(1)).toMatchObject([
    { role: 'assistant', content: [novel, { id: 'b' }, { id: 'a' }] },
    { role: 'user', content: [{ tool_use_id: 'b' }, { tool_use_id: 'a', is_error: true }] },
  ]);
});

test('a call id from an earlier step runs nothing', async () => {
  const pay = spyTool('pay', 'once');
  const script = [callTool('pay', { n: 1 }, { id: 'a' }), callTool('pay', { n: 2 }, { id: 'a' }), say('Done.')];
  const { run } = await play([pay], script);

  expect(run).toMatchObject({ status: 'completed', steps: 2 });
  expect(pay.execute).toHaveBeenCalledOnce();
});

test.each([
  [1000, [1000, 2000, 4000]],
  [100_000, [100_000, 128_000]],
])("a limit of %i rises with each cut reply, up to the model's own", async (maxTokens, limits) => {
  const { run, requests } = await play([], thrice(stop('max_tokens', [text('Partly')])), { agent: { maxTokens } });

  expect(run.reason).toBe('truncated');
  expect(requests.map(({ body }) => [body.max_tokens, body.messages.length])).toEqual(limits.map((max) => [max, 1]));
});

test('pause_turn continues with no user message', async () => {
  const { run, requests } = await play([spyTool('pay', 'read')], [stop('pause_turn', [text('So far')]), say('Done.')]);

  expect(run).toMatchObject({ status: 'completed', output: 'Done.', steps: 2 });
  expect(requests[1].body.messages.map(({ role }) => role)).toEqual(['user', 'assistant']);
});

test.each(['cut', 'silent', 'ends_early', 'error_event'])(
  'a broken stream (%s) runs no call, is retried, and is paid for',
  async (how) => {
    const pay = spyTool('pay', 'once');
    const script = [broken(callTool('pay'), how), say('Done.')];
    const { fleet, run } = await play([pay], script, { retryMs: 3000, idleMs: how === 'silent' ? 1000 : undefined });

    const [cut, whole] = await stepsOf(fleet, run);
    expect(run).toMatchObject(completed('Done.'));
    expect(pay.execute).not.toHaveBeenCalled();
    expect(cut.dropped).toBe('cut_stream');
    expect(cut.costUsd).toBeGreaterThan(0);
    expect(run.costUsd).toBeCloseTo(cut.costUsd + whole.costUsd, 9);
  },
);

test('the ceiling fails a run, whose last words go only to `unresolved`, and a redrive resumes it', async () => {
  const script = ({ step, lastTurn }) => {
    if (lastTurn) return say('The refund is still open.');
    return step < 4 ? callTool('look', { step }) : say('Done.');
  };
  const { fleet, run, requests } = await play([spyTool('look', 'read')], script, { agent: { maxSteps: 2 } });

  expect(run).toMatchObject({ ...failed('max_steps'), steps: 2, unresolved: 'The refund is still open.' });
  expect(requests.map(({ body }) => body.tool_choice?.type)).toEqual([undefined, undefined, 'none']);
  expect(run.usage.output_tokens).toBe(requests.reduce((sum, { usage }) => sum + usage.output_tokens, 0));

  await fleet.redrive(run.id);
  expect(await fleet.wait(run.id)).toMatchObject({ status: 'completed', steps: 4, unresolved: null });
  expect(resultsSent(fleet.claude)).toHaveLength(3);
  expect(JSON.stringify(requests.at(-1).body)).not.toMatch(/still open|has been stopped/);
});

test.each([
  ['refuses', stop('refusal', [text('No')])],
  ['breaks off', broken(say('Half'), 'cut')],
])('a stopped run keeps its reason when the last turn %s', async (_name, last) => {
  const script = ({ lastTurn }) => (lastTurn ? last : callTool('look'));
  const { run } = await play([spyTool('look', 'read')], script, { agent: { maxSteps: 1 } });

  expect(run).toMatchObject({ status: 'failed', reason: 'max_steps', unresolved: null });
});
