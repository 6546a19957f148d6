import { z } from 'zod';
import { check } from '../base/errors.ts';
import { type ActivityCounts, readBuckets } from '../store/fleet/meters.ts';
import type { Store } from '../store/store.ts';

export interface ActivityOptions {
  /** An hour by the minute, or a day by the hour. Default: `hour`. */
  span?: 'hour' | 'day';
}

export interface Activity {
  bucketMs: number;
  /** Oldest first. The last is still filling. */
  buckets: ActivityBucket[];
}

export interface ActivityBucket extends ActivityCounts {
  /** When it begins, as an ISO date. */
  at: string;
}

const SPANS = { hour: { bucketMs: 60_000, count: 60 }, day: { bucketMs: 3_600_000, count: 24 } };
const NOTHING: ActivityCounts = { steps: 0, costUsd: 0, cacheReadTokens: 0, inputTokens: 0, ended: 0, failed: 0 };
const activitySchema = z.strictObject({ span: z.enum(['hour', 'day']).default('hour') });

export async function readActivity(store: Store, options: ActivityOptions): Promise<Activity> {
  const { bucketMs, count } = SPANS[check(activitySchema, options, 'An option').span];
  const buckets = await readBuckets(store, { bucketMs, count });
  return {
    bucketMs,
    buckets: buckets.map(([atMs, counts]) => ({ at: new Date(atMs).toISOString(), ...NOTHING, ...counts })),
  };
}
