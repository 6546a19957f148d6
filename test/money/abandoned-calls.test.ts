import { say, slow } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { batchFleet, HELD } from '../backlogs/batch-setup.ts';
import { ended, scene, start } from '../governing/scenes.ts';
import { agentWith } from '../support/fleet.ts';
import { until } from '../support/processes.ts';

const ONE_CENT_IN_A_BATCH = say('word '.repeat(800));
const batchBill = (claude) => claude.bill().batchUsd;

/** One row, whose call is in a batch that waits to be ended. */
async function rowInBatch(maxUsd, turn = ONE_CENT_IN_A_BATCH) {
  const agents = [agentWith([], { maxUsd, maxTokens: 1100 })];
  const scene = await batchFleet({ agents, script: () => turn, batches: HELD });
  await scene.start(1);
  await until(() => scene.claude.batches[0]?.polls.length);
  return { ...scene, id: (await scene.fleet.list({ status: 'waiting' })).items[0].id };
}

test('a row that is cancelled in a batch shows what its call cost, once that is known', async () => {
  const { fleet, claude, id, settled } = await rowInBatch(1);
  await fleet.cancel(id);
  await claude.batches[0].end();
  await settled();
  expect(await fleet.get(id)).toMatchObject({ status: 'cancelled', costUsd: expect.closeTo(batchBill(claude), 8) });
});

test('a row that is cancelled before it has read its answer pays for it', async () => {
  const { fleet, claude, id, backlogs } = await rowInBatch(1);
  await fleet.pause();
  await claude.batches[0].end();
  await until(async () => (await backlogs.get('b')).reservedUsd === 0);
  await fleet.cancel(id);
  expect((await fleet.get(id)).costUsd).toBeCloseTo(batchBill(claude), 8);
});

test('follow-ups after cancels never take a row past its limit, however long the batches stay open', async () => {
  const { fleet, claude, id, settled } = await rowInBatch(0.03);
  const heldBack = async () => (await fleet.get(id)).message?.includes('set aside');
  for (let sent = 1; !(await heldBack()); sent += 1) {
    await fleet.cancel(id);
    await fleet.send(id, `Correction ${sent}`);
    await until(async () => claude.batches[sent]?.polls.length || (await heldBack()));
  }
  expect(claude.batches).toHaveLength(2);

  claude.setBatches({ endAfterMs: 0 });
  for (const batch of claude.batches) await batch.end();
  await settled();
  expect(await fleet.get(id)).toMatchObject({ reason: 'max_usd', costUsd: expect.closeTo(batchBill(claude), 8) });
  expect(batchBill(claude)).toBeLessThanOrEqual(0.03);
});

test('a row that waits for the call that it left goes on when that turns out to be free', async () => {
  const { fleet, claude, id, settled } = await rowInBatch(0.02, say('word '.repeat(400)));
  await fleet.cancel(id);
  await fleet.send(id, 'Correction');
  await until(async () => (await fleet.get(id)).message?.includes('set aside'));
  claude.setBatches({ endAfterMs: 0 });
  await claude.batches[0].end('expired');
  await settled();
  expect(await fleet.get(id)).toMatchObject({ status: 'completed', costUsd: expect.closeTo(batchBill(claude), 8) });
});

test('a live call that is cancelled before its answer begins counts against the limit', async () => {
  const fleet = await scene([], () => slow({ kind: 'drop' }, 600_000));
  const id = await start(fleet, { goal: 'word '.repeat(4000), maxUsd: 0.2 });
  await until(() => fleet.claude.requests.length);
  await fleet.cancel(id);
  await ended(fleet, id);
  await fleet.send(id, 'Again');
  expect(await ended(fleet, id)).toMatchObject({ reason: 'max_usd', message: expect.stringContaining('cut off') });
  expect(fleet.claude.requests).toHaveLength(1);
});
