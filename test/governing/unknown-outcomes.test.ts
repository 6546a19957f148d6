import { callTool } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { gate, resultsSent, spyTool } from '../support/fleet.ts';
import { boom, DONE, ended, inputsOf, never, refusedAs, scene } from './scenes.ts';

const SCRIPT = [callTool('pay', {}, { id: 'c1' }), DONE];

function failsOnce(changes) {
  const pay = spyTool('pay', 'once', () => 'paid', changes);
  pay.execute.mockImplementationOnce(boom);
  return pay;
}

test('a result that a person gives is recorded and projected, and stands', async () => {
  const pay = failsOnce({ toModel: ({ id }) => id });
  const fleet = await scene([pay], SCRIPT);
  const { id, pending } = await fleet.run('Go');
  expect(pending).toEqual([{ callId: 'c1', tool: 'pay', input: {}, reason: 'outcome_unknown', attempt: 1 }]);
  await refusedAs(fleet.approve(id, 'c1'), 'conflict');
  await refusedAs(fleet.resolve(id, 'c1', { happened: false, result: 1 }), 'invalid');

  const resolution = { happened: true, result: { id: 're_1', fee: 3 }, by: 'ops' };
  await fleet.resolve(id, 'c1', resolution);
  const done = await ended(fleet, id);
  expect(await fleet.calls(id)).toMatchObject([
    {
      result: resolution.result,
      shown: 're_1',
      decision: { kind: 'happened', by: 'ops' },
      doubt: expect.stringContaining('boom'),
    },
  ]);
  expect(await fleet.resolve(id, 'c1', resolution)).toEqual(done);
  await refusedAs(fleet.resolve(id, 'c1', { happened: false }), 'conflict');
  expect(inputsOf(pay)).toHaveLength(1);
});

test('a call that did not happen runs again, on its first approval', async () => {
  const pay = failsOnce({ needsApproval: true });
  const fleet = await scene([pay], SCRIPT);
  const { id } = await fleet.run('Go');
  await fleet.approve(id, 'c1');
  expect(await fleet.wait(id)).toMatchObject({ reason: 'outcome_unknown' });
  await fleet.resolve(id, 'c1', { happened: false });
  expect(await fleet.wait(id)).toMatchObject({ status: 'completed' });
  expect(await fleet.calls(id)).toMatchObject([
    { result: 'paid', decisions: [{ kind: 'approved' }, { kind: 'not_happened' }] },
  ]);
});

test('a late result settles the call', async () => {
  const late = gate();
  const fleet = await scene([spyTool('pay', 'once', () => late.opened, { timeoutMs: 100 })], SCRIPT);
  const { id, reason } = await fleet.run('Go');
  expect(reason).toBe('outcome_unknown');
  late.open('paid late');
  await ended(fleet, id);
  expect(resultsSent(fleet.claude)).toMatchObject([{ content: 'paid late' }]);
});

test('resolveAll settles the waiting calls of one tool, oldest first', async () => {
  const fleet = await scene([spyTool('pay', 'once', boom), spyTool('mail', 'once', boom)], ({ goal }) => [
    callTool(goal),
    DONE,
  ]);
  for (const id of ['a', 'b', 'c']) await fleet.run('pay', { id });
  await fleet.run('mail', { id: 'd' });
  const settle = async (more) =>
    (await fleet.resolveAll({ tool: 'pay', happened: true, ...more })).calls.map(({ id }) => id);

  expect(await settle({ dryRun: true })).toEqual(['a', 'b', 'c']);
  expect(await settle({ limit: 1 })).toEqual(['a']);
  expect(await settle()).toEqual(['b', 'c']);
  expect(await ended(fleet, 'c')).toMatchObject({ status: 'completed' });
  expect(await fleet.get('d')).toMatchObject({ reason: 'outcome_unknown' });
});

test.for([
  [
    'says yes gives the result',
    () => ({ happened: true, result: 'found' }),
    'end_turn',
    1,
    { result: 'found', reconciled: true },
  ],
  ['says no runs the call again', () => ({ happened: false }), 'end_turn', 2, { result: 'paid' }],
  ['gives nothing leaves it to a person', () => {}, 'outcome_unknown', 1, {}],
  ['throws leaves it to a person', boom, 'outcome_unknown', 1, {}],
  ['hangs leaves it to a person', never, 'outcome_unknown', 1, {}],
])('a reconcile that %s', async ([, reconcile, reason, times, call]) => {
  const pay = failsOnce({ reconcile, timeoutMs: 200 });
  const fleet = await scene([pay], SCRIPT);
  const run = await fleet.run('Go');
  expect(run.reason).toBe(reason);
  expect(inputsOf(pay)).toHaveLength(times);
  expect(await fleet.calls(run.id)).toMatchObject([call]);
});
