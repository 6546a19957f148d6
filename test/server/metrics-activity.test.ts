import { expect, test } from 'vitest';
import { boardFleet } from './setup.ts';

const total = ({ buckets }, field) => buckets.reduce((sum, bucket) => sum + bucket[field], 0);

test.for([
  ['hour', 60_000, 60],
  ['day', 3_600_000, 24],
])('the activity of the last %s adds up to what the runs say', async ([span, bucketMs, count]) => {
  const fleet = await boardFleet({ workers: 2 });
  const runs = await Promise.all(['a', 'b', 'c', 'fail'].map((goal) => fleet.run(goal)));
  // Closing writes what a worker has not written yet.
  await Promise.all(fleet.workers.map((worker) => worker.close()));
  const ofRuns = (read) => runs.reduce((sum, run) => sum + read(run), 0);

  const activity = await fleet.activity({ span });

  expect(activity.bucketMs).toBe(bucketMs);
  expect(activity.buckets).toHaveLength(count);
  expect(Date.parse(activity.buckets[1].at) - Date.parse(activity.buckets[0].at)).toBe(bucketMs);
  expect(activity.buckets[0]).toMatchObject({ steps: 0, costUsd: 0, cacheReadTokens: 0, inputTokens: 0, ended: 0 });
  expect(['steps', 'ended', 'failed'].map((field) => total(activity, field))).toEqual([6, 4, 1]);
  expect(total(activity, 'costUsd')).toBeCloseTo(
    ofRuns((run) => run.costUsd),
    9,
  );
  expect(total(activity, 'cacheReadTokens')).toBe(ofRuns(({ usage }) => usage.cache_read_input_tokens));
  expect(total(activity, 'inputTokens')).toBe(
    ofRuns(({ usage }) => usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens),
  );
});

test('every bucket of activity expires, but not before it is out of view', async () => {
  const fleet = await boardFleet();
  await fleet.run('a');
  const { redis, key } = fleet.store;

  const buckets = await redis.keys(key('activity:*'));

  expect(buckets.length).toBeGreaterThanOrEqual(2);
  for (const bucket of buckets) {
    expect(await redis.pttl(bucket)).toBeGreaterThan(bucket.includes(':60000:') ? 3_600_000 : 86_400_000);
  }
});

test('an unknown span is refused by name', async () => {
  const fleet = await boardFleet({ workers: 0 });

  await expect(fleet.activity({ span: 'week' })).rejects.toMatchObject({ code: 'invalid', fields: ['span'] });
});
