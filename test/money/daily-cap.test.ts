import { Redis } from 'ioredis';
import { say } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { batchFleet, HELD } from '../backlogs/batch-setup.ts';
import { scene } from '../governing/scenes.ts';
import { billOf } from './setup.ts';

const TEN_CENTS = say('word '.repeat(4000));
const today = async (fleet) => (await fleet.status()).dailyCap;

async function afterMorning() {
  const fleet = await scene([], [TEN_CENTS]);
  for (const goal of ['One', 'Two', 'Three']) await fleet.run(goal);
  await fleet.workers[0].close();
  return fleet;
}

test('a daily cap that is set later in the day counts what was spent before it, once', async () => {
  const fleet = await afterMorning();
  const lax = await fleet.startWorker({ dailyUsd: 1 });
  await fleet.run('Four');
  await lax.close();
  await fleet.startWorker({ dailyUsd: 0.4 });
  expect(await fleet.run('Five')).toMatchObject({ status: 'waiting', reason: 'budget', costUsd: 0 });
  expect((await today(fleet)).spentUsd).toBeCloseTo(billOf(fleet), 6);
});

test('on the day of an upgrade, the morning is taken from the hourly activity', async () => {
  const fleet = await afterMorning();
  const redis = new Redis(fleet.redisUrl);
  onTestFinished(() => redis.disconnect());
  // The earlier version kept the activity, but no count for a day that had no cap.
  expect(await redis.del(await redis.keys('*:cap:day:*'))).toBe(1);

  await fleet.startWorker({ dailyUsd: 0.3 });
  expect(await fleet.run('Four')).toMatchObject({ reason: 'budget', costUsd: 0 });
  expect((await today(fleet)).spentUsd).toBeCloseTo(billOf(fleet), 6);
});

test('a batch that is under way when the cap is set counts towards it', async () => {
  const { fleet, start, held, settled } = await batchFleet({ batches: HELD });
  await start(3);
  const batch = await held();
  await fleet.startWorker({ dailyUsd: 1 });
  expect((await today(fleet)).reservedUsd).toBeGreaterThan(0);
  await batch.end();
  await settled();
  expect(await today(fleet)).toMatchObject({ reservedUsd: 0, spentUsd: expect.closeTo(billOf(fleet), 6) });
});
