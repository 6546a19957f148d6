import { callTool, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, spyTool } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { batchFleet, FIRST, HELD } from './batch-setup.ts';

test('cancelling a backlog cancels its batch, and books what that had answered', async () => {
  const { backlogs, claude, start, settled, held } = await batchFleet({ batches: { ...HELD, doneShare: 0.5 } });
  await start(4);
  const batch = await held();
  await backlogs.cancel('b');

  expect(await settled()).toMatchObject({ status: 'cancelled', rows: { completed: FIRST, failed: 4 } });
  expect(batch.cancelledAt).toBeDefined();
  expect(claude.bill().batchUsd).toBeGreaterThan(0);
  await backlogs.remove('b');
});

test('cancelling one run leaves the batch to the others, and its call is still booked', async () => {
  const { fleet, start, settled, held, rows } = await batchFleet({ batches: HELD });
  await start(3);
  const batch = await held();
  await fleet.cancel((await rows())[5].runId);
  await batch.end();
  expect((await settled()).rows).toMatchObject({ completed: 7, failed: 1 });
});

test('a paused backlog collects its batch, and runs no tool until it is resumed', async () => {
  const look = spyTool('look', 'read');
  const options = { agents: [agentWith([look])], script: [callTool('look'), say('Done.')], batches: HELD };
  const { backlogs, start, settled, held, sizes } = await batchFleet(options);
  await start(3);
  const batch = await held();
  await backlogs.pause('b');
  await batch.end();
  await settled();
  expect(look.execute).toHaveBeenCalledTimes(FIRST);

  await backlogs.resume('b');
  expect((await settled()).rows.completed).toBe(8);
  expect(sizes()).toEqual([3, 3]);
});

test('a create that is rate limited is tried again, and the backlog says so meanwhile', async () => {
  const { backlogs, start, settled, sizes } = await batchFleet({ batches: { createFaults: [{ turn: fail(429) }] } });
  await start(3);
  await until(async () => (await backlogs.get('b')).remark?.includes('held up'));
  expect(await settled()).toMatchObject({ status: 'finished', remark: null });
  expect(sizes()).toEqual([3]);
});

test('near its deadline a backlog cancels its batch, keeps what was answered, and finishes live', async () => {
  const { backlogs, claude, start, settled, held } = await batchFleet({ batches: { ...HELD, doneShare: 0.5 } });
  await start(10, { finishInMs: 3_600_000 });
  await held();
  await backlogs.resume('b', { finishInMs: 1000 });

  const backlog = await settled();
  expect(backlog).toMatchObject({ mode: 'live', rows: { completed: 15 }, remark: expect.stringContaining('deadline') });
  expect(claude.requests).toHaveLength(FIRST + 5);
});

test('the cap wins over the deadline', async () => {
  // A row costs 2 cents live, and 1 in a batch.
  const { backlogs, claude, start, settled, held } = await batchFleet({
    script: [say('x'.repeat(4000))],
    batches: HELD,
  });
  await start(40, { maxUsd: 0.75, finishInMs: 1 });
  const batch = await held();
  expect((await backlogs.get('b')).remark).toContain('its cap could not pay');
  expect(claude.requests).toHaveLength(FIRST);

  await batch.end();
  expect((await settled()).rows.completed).toBe(45);
  expect(batch.cancelledAt).toBeUndefined();
});

test('batches stop at the cap, and go on when it is raised', async () => {
  const { backlogs, start, settled } = await batchFleet({ script: [say('x'.repeat(4000))] });
  await start(100, { maxUsd: 0.6 });
  const stopped = await settled();
  expect(stopped).toMatchObject({ status: 'waiting', reason: 'budget' });
  expect(stopped.spentUsd).toBeGreaterThan(0.95 * 0.6);

  await backlogs.resume('b', { maxUsd: 5 });
  expect((await settled()).rows.completed).toBe(105);
});
