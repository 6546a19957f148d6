import { callTool, callTools } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { resultsSent, spyTool } from '../support/fleet.ts';
import { boom, codesOf, DONE, ended, inputsOf, never, refusedAs, scene } from './scenes.ts';

const payTool = (changes = {}) => spyTool('pay', 'once', () => 'paid', { needsApproval: true, ...changes });
const PAY = callTool('pay', { cents: 500 }, { id: 'c1' });

test('calls before an approval run once, those after it wait, and the record keeps who decided', async () => {
  const [look, pay, note] = [spyTool('look', 'read'), payTool(), spyTool('note', 'idempotent')];
  const fleet = await scene([look, pay, note], [callTools(['look'], ['pay', { cents: 500 }], ['note']), DONE]);
  const counts = () => [look, pay, note].map((tool) => inputsOf(tool).length);

  const run = await fleet.run('Go');
  expect(run).toMatchObject({ status: 'waiting', reason: 'approval' });
  expect(run.pending).toEqual([
    { callId: expect.any(String), tool: 'pay', input: { cents: 500 }, reason: 'approval', attempt: 1 },
  ]);
  expect(counts()).toEqual([1, 0, 0]);

  await fleet.approve(run.id, run.pending[0].callId, { by: 'ops' });
  expect(await ended(fleet, run.id)).toMatchObject({ status: 'completed', pending: [] });
  expect(counts()).toEqual([1, 1, 1]);
  expect(inputsOf(pay)).toEqual([{ cents: 500 }]);
  const { decision } = (await fleet.calls(run.id))[1];
  expect(decision).toEqual({ kind: 'approved', by: 'ops', reason: null, at: expect.stringMatching(/^\d{4}-.*Z$/) });
});

test("all of a reply's approvals are pending at once, and its calls still run in order", async () => {
  const pay = payTool();
  const fleet = await scene([pay], [callTools(['pay', { n: 1 }], ['pay', { n: 2 }], ['pay', { n: 3 }]), DONE]);
  const { id, pending } = await fleet.run('Go');
  expect(pending.map(({ input }) => input.n)).toEqual([1, 2, 3]);

  await fleet.approve(id, pending[2].callId);
  await fleet.deny(id, pending[1].callId, { by: 'ops', reason: 'Too much.' });
  expect((await fleet.wait(id)).pending).toEqual([pending[0]]);
  expect(inputsOf(pay)).toEqual([]);

  await fleet.approve(id, pending[0].callId);
  await ended(fleet, id);
  expect(inputsOf(pay)).toEqual([{ n: 1 }, { n: 3 }]);
  expect(JSON.parse(resultsSent(fleet.claude)[1].content)).toMatchObject({
    code: 'denied',
    message: expect.stringContaining('Too much.'),
  });
});

test('three refunds of $99 do not slip under a limit of $100', async () => {
  const needsApproval = ({ cents }, { calls }) => calls.reduce((sum, { input }) => sum + input.cents, cents) > 10_000;
  const pay = payTool({ needsApproval });
  const refund = (n) => ['pay', { n, cents: 9900 }];
  const fleet = await scene([pay], ({ goal }) =>
    goal === 'together' ? [callTools(refund(1), refund(2), refund(3))] : [1, 2].map((n) => callTools(refund(n))),
  );
  expect((await fleet.run('together')).pending.map(({ input }) => input.n)).toEqual([2, 3]);
  expect((await fleet.run('apart')).pending.map(({ input }) => input.n)).toEqual([2]);
  expect(inputsOf(pay).map(({ n }) => n)).toEqual([1, 1]);
});

test('authorize is checked again when an approved call runs', async () => {
  let allowed = true;
  const pay = payTool({ authorize: () => allowed });
  const fleet = await scene([pay], [PAY, DONE]);
  const { id } = await fleet.run('Go');
  allowed = false;
  await fleet.approve(id, 'c1');
  await ended(fleet, id);
  expect(await codesOf(fleet, id)).toEqual(['unauthorized']);
  expect(inputsOf(pay)).toEqual([]);
});

test('approvalTimeoutMs denies, and a late approval is a conflict', async () => {
  const pay = payTool({ approvalTimeoutMs: 50 });
  const fleet = await scene([pay], [PAY, DONE]);
  const { id } = await fleet.run('Go');
  await ended(fleet, id);
  expect(await fleet.calls(id)).toMatchObject([{ error: { code: 'denied' }, decision: { kind: 'denied', by: null } }]);
  await refusedAs(fleet.approve(id, 'c1'), 'conflict');
  expect(inputsOf(pay)).toEqual([]);
});

test('a decision can be repeated but not changed, and a stray one changes nothing', async () => {
  const pay = payTool();
  const fleet = await scene([spyTool('look', 'read'), pay], [callTool('look', {}, { id: 'c0' }), PAY, DONE]);
  const waiting = await fleet.run('Go');
  const { id } = waiting;
  await refusedAs(fleet.approve('nobody', 'c1'), 'not_found');
  await refusedAs(fleet.approve(id, 'c9'), 'not_found');
  await refusedAs(fleet.deny(id, 'c0'), 'conflict');
  await refusedAs(fleet.resolve(id, 'c1', { happened: true }), 'conflict');
  expect(await fleet.get(id)).toEqual(waiting);

  await fleet.approve(id, 'c1', { by: 'ops' });
  await refusedAs(fleet.deny(id, 'c1'), 'conflict');
  const done = await ended(fleet, id);
  expect(await fleet.approve(id, 'c1', { by: 'finance' })).toEqual(done);
  await refusedAs(fleet.deny(id, 'c1'), 'conflict');
  expect((await fleet.calls(id))[1].decisions).toMatchObject([{ by: 'ops' }]);
  expect(inputsOf(pay)).toHaveLength(1);
});

test('a write that is already done is not put to a person again', async () => {
  const pay = payTool({ key: () => 'ch_1' });
  const fleet = await scene([pay], [PAY, DONE]);
  const { id } = await fleet.run('First');
  await fleet.approve(id, 'c1');
  await ended(fleet, id);
  expect(await fleet.run('Second')).toMatchObject({ status: 'completed' });
  expect(inputsOf(pay)).toHaveLength(1);
});

test('a needsApproval that throws, hangs or gives nothing never lets the call through', async () => {
  const hooks = { throws: boom, hangs: never, forgets: () => {} };
  const pay = payTool({ needsApproval: ({ how }) => hooks[how](), timeoutMs: 100 });
  const fleet = await scene([pay], ({ goal }) => [callTool('pay', { how: goal }), DONE]);
  expect(await codesOf(fleet, (await fleet.run('throws')).id)).toEqual(['tool_failed']);
  expect(await codesOf(fleet, (await fleet.run('hangs')).id)).toEqual(['timeout']);
  expect(await fleet.run('forgets')).toMatchObject({ reason: 'approval' });
  expect(inputsOf(pay)).toEqual([]);
});
