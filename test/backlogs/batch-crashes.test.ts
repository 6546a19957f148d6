import Anthropic from '@anthropic-ai/sdk';
import { dropConnection, fail, slow } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { until, workerProcesses } from '../support/processes.ts';
import { batchFleet, HELD } from './batch-setup.ts';

const NO_ANSWER = slow(dropConnection(), 600_000);

/** Another program's batch on the same account. Its calls are refused, so they add nothing to the bill. */
async function foreignBatch(claude, size) {
  const requests = Array.from({ length: size }, (_, n) => ({ custom_id: `theirs-${n}`, params: {} }));
  await new Anthropic({ baseURL: claude.url, apiKey: 'any' }).messages.batches.create({ requests });
  return claude.batches.at(-1);
}

test.each([
  ['was accepted', { turn: dropConnection(), accepted: true }],
  ['was accepted, and answered 500', { turn: fail(500), accepted: true }],
  ['never arrived', { turn: dropConnection() }],
])('a create whose answer is lost, and which %s, is paid for once', async (_, fault) => {
  const { start, settled, sizes } = await batchFleet({ batches: { createFaults: [fault] } });
  await start(4);
  expect(await settled()).toMatchObject({ rows: { completed: 9 }, lostUsd: 0, remark: null });
  expect(sizes()).toEqual([4]);
});

async function killedWhileCreating(meanwhile) {
  const batches = { createFaults: [{ turn: NO_ANSWER, accepted: true }] };
  const setup = await batchFleet({ workers: 0, batches, expectRejections: true });
  const processes = workerProcesses(setup.fleet);
  const worker = await processes.start();
  await setup.start(4);
  await until(() => setup.claude.batches[0]);
  await worker.kill();
  await meanwhile(setup.claude);
  await processes.start();
  return { ...setup, backlog: await setup.settled() };
}

test('a batch whose creator was killed is found among others, and not sent again', async () => {
  const { backlog, sizes } = await killedWhileCreating((claude) => foreignBatch(claude, 3));
  expect(backlog).toMatchObject({ rows: { completed: 9 }, lostUsd: 0 });
  expect(sizes()).toEqual([4, 3]);
});

test('a batch whose creator was killed, and which does not exist, is sent again', async () => {
  const { backlog, sizes } = await killedWhileCreating((claude) => claude.batches.pop());
  expect(backlog).toMatchObject({ rows: { completed: 9 }, lostUsd: 0 });
  expect(sizes()).toEqual([4]);
});

test('a batch that cannot be told from another counts as spent, and the backlog says so', async () => {
  const { backlog } = await killedWhileCreating((claude) => foreignBatch(claude, 4));
  expect(backlog).toMatchObject({ rows: { completed: 9 }, remark: expect.stringContaining('count as spent') });
  expect(backlog.lostUsd).toBeGreaterThan(0);
});

test("another program's batch that is taken for a lost one is never cancelled, and its answers are not used", async () => {
  const { backlogs, claude, start, settled, held } = await batchFleet({ batches: HELD, expectRejections: true });
  const theirs = await foreignBatch(claude, 4);
  claude.setBatches({ createFaults: [{ turn: dropConnection() }] });
  await start(4);
  await held();
  await backlogs.resume('b', { mode: 'live' });
  await until(async () => (await backlogs.get('b')).remark?.includes('left to end'));
  await theirs.end();

  expect(await settled()).toMatchObject({ rows: { completed: 9 }, remark: expect.stringContaining('another batch') });
  expect(theirs.cancelledAt).toBeUndefined();
});

test('a batch that the API has forgotten counts as spent, and its rows go on', async () => {
  const { claude, start, settled, held } = await batchFleet({ batches: HELD });
  await start(4);
  await held();
  claude.batches.pop();
  expect(await settled()).toMatchObject({
    rows: { completed: 9 },
    remark: expect.stringContaining('no longer has it'),
  });
});

test('an outage while a batch is polled loses nothing', async () => {
  const { backlogs, claude, start, settled, held, sizes } = await batchFleet({ batches: HELD });
  await start(4);
  const batch = await held();
  claude.outage(fail(529));
  await until(async () => (await backlogs.get('b')).remark?.includes('held up'));
  claude.outage(undefined);
  await batch.end();
  expect(await settled()).toMatchObject({ rows: { completed: 9 }, lostUsd: 0, remark: null });
  expect(sizes()).toEqual([4]);
});
