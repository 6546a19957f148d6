import { setTimeout as sleep } from 'node:timers/promises';
import { callTool, callTools, fail, slow } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { gate, spyTool } from '../support/fleet.ts';
import { boom, called, DONE, ended, inputsOf, never, refusedAs, scene, start } from './scenes.ts';

const CANCELLED = { status: 'cancelled', reason: 'cancelled', pending: [] };

test('a queued run is cancelled with no worker, and an ended one stays as it is', async () => {
  const fleet = await scene([], [DONE], {}, { workers: 0 });
  const id = await start(fleet);
  expect(await fleet.cancel(id, { by: 'ops', reason: 'a duplicate' })).toMatchObject({
    ...CANCELLED,
    message: 'Cancelled by ops: a duplicate',
  });
  await fleet.startWorker();
  const done = await fleet.run('Another');
  expect(await fleet.cancel(done.id)).toEqual(done);
  expect(fleet.claude.requests).toHaveLength(1);
  await refusedAs(fleet.cancel('nobody'), 'not_found');
});

test('a run is cancelled whatever it waits for', async () => {
  const tools = [spyTool('approval', 'once', boom, { needsApproval: true }), spyTool('outcome_unknown', 'once', boom)];
  const fleet = await scene(tools, ({ goal }) => (goal === 'retry' ? fail(500) : callTool(goal, {}, { id: 'c1' })));
  for (const reason of ['approval', 'outcome_unknown', 'retry']) {
    await start(fleet, { goal: reason, id: reason });
    await expect.poll(async () => (await fleet.get(reason)).reason).toBe(reason);
    await fleet.cancel(reason);
    expect(await ended(fleet, reason)).toMatchObject(CANCELLED);
  }
  await refusedAs(fleet.approve('approval', 'c1'), 'conflict');
  expect((await fleet.get('outcome_unknown')).message).toContain('may have happened');
});

test('cancel aborts streams and reads on whichever worker has them', async () => {
  const look = spyTool('look', 'read', never, { timeoutMs: 600_000 });
  const script = ({ goal }) => (goal === 'read' ? callTool('look') : slow(DONE, 600_000));
  const fleet = await scene([look], script, {}, { workers: 2, concurrency: 1 });
  const reading = await start(fleet, { goal: 'read' });
  await called(look);
  const asking = await start(fleet);
  await expect.poll(() => fleet.claude.requests[1]?.status).toBe(200);

  for (const id of [reading, asking]) {
    await fleet.cancel(id);
    expect(await ended(fleet, id)).toMatchObject(CANCELLED);
  }
  expect(look.execute.mock.calls[0][1].signal.aborted).toBe(true);
  await expect.poll(() => fleet.claude.requests[1].aborted).toBe(true);
});

test.for(['once', 'idempotent'])(
  'a write (%s) under way finishes and is recorded, and no further call starts',
  async (effect) => {
    const paid = gate();
    const [pay, look] = [spyTool('pay', effect, () => paid.opened), spyTool('look', 'read')];
    const fleet = await scene([pay, look], [callTools(['pay'], ['look']), DONE]);
    const id = await start(fleet);
    await called(pay);
    expect(await fleet.cancel(id)).toMatchObject({ status: 'running' });
    paid.open('paid');

    expect(await ended(fleet, id)).toMatchObject(CANCELLED);
    expect(pay.execute.mock.calls[0][1].signal.aborted).toBe(false);
    expect((await fleet.calls(id))[0]).toMatchObject({ result: 'paid' });
    expect(inputsOf(look)).toEqual([]);
  },
);

test("timeoutMs ends a run that works too long, at the lower of the agent's and the goal's", async () => {
  const fleet = await scene([], () => slow(DONE, 600_000), { timeoutMs: 150 });
  const timedOut = (ms) => ({ status: 'failed', reason: 'timeout', message: expect.stringContaining(` ${ms} ms`) });
  expect(await fleet.run('Go', { timeoutMs: 600_000 })).toMatchObject(timedOut(150));
  expect(await fleet.run('Go', { timeoutMs: 50 })).toMatchObject(timedOut(50));
});

test('timeoutMs adds up the steps', async () => {
  const fleet = await scene([spyTool('look', 'read', () => sleep(60), { polls: true })], () => callTool('look'), {
    timeoutMs: 300,
  });
  expect(await fleet.run('Go')).toMatchObject({ reason: 'timeout' });
});

test('waiting does not count towards timeoutMs', async () => {
  const pay = spyTool('pay', 'once', boom, { needsApproval: true, approvalTimeoutMs: 2100 });
  const fleet = await scene([pay], [callTool('pay'), DONE], { timeoutMs: 2000 });
  expect(await ended(fleet, await start(fleet))).toMatchObject({ status: 'completed' });
});
