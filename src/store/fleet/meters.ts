/** The fleet's counters. They live in Redis, so that any server gives the figures of every worker. */
import { z } from 'zod';
import { dailyCap, scopeOf, toNano } from '../limits/caps.ts';
import { table } from '../lua/call.ts';
import { count, hash } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

/** Each counter's labels. Only the last may hold a `|`, as a model's name can. */
const COUNTERS = {
  steps: ['agent', 'model'],
  tokens: ['agent', 'type', 'model'],
  usd: ['agent', 'model'],
  rate_limits: ['agent', 'model'],
  tool_calls: ['agent', 'tool'],
  tool_errors: ['agent', 'tool'],
  tool_ms: ['agent', 'tool'],
  /** Calls by the first of `TOOL_BOUNDS_MS` that they kept within. */
  tool_times: ['agent', 'tool', 'within'],
  /** The state machine counts these, whoever ends the run. */
  outcomes: ['agent', 'status', 'reason'],
} as const;
export type CounterName = keyof typeof COUNTERS;

export const TOOL_BOUNDS_MS = [5, 25, 100, 250, 1000, 2500, 10_000, 30_000, 120_000, Number.POSITIVE_INFINITY];

export interface ActivityCounts {
  /** Replies kept. */
  steps: number;
  costUsd: number;
  cacheReadTokens: number;
  /** All input, cached or not. */
  inputTokens: number;
  /** Runs that ended, in any way. */
  ended: number;
  failed: number;
}

/** What a worker has counted since it last wrote. */
export interface Tally {
  /** By the counter's name and its labels' values, joined with `|`. */
  counters: Record<string, number>;
  activity: Partial<ActivityCounts>;
  /** What calls that were under no cap have cost, for a daily cap that may yet be set today. */
  uncapped: { spentUsd: number; lostUsd: number };
}

const add = script('fleet/add-tally', {
  args: {
    operation: 'operation',
    counters: table<Tally['counters']>(),
    activity: table<Tally['activity']>(),
    day: table<object>(),
    spent: 'number',
    lost: 'number',
  },
});

export function addTally(store: Store, { uncapped, ...tally }: Tally): Promise<void> {
  return add(store, {
    ...tally,
    day: scopeOf(dailyCap()),
    spent: toNano(uncapped.spentUsd),
    lost: toNano(uncapped.lostUsd),
  });
}

export interface Reading {
  labels: Record<string, string>;
  value: number;
}

export async function readCounters(store: Store): Promise<Record<CounterName, Reading[]>> {
  const stored = Object.entries(await store.send((redis) => redis.hgetall(store.key('meters')))).sort();
  const read = (name: string, labels: readonly string[]): Reading[] =>
    stored
      .filter(([series]) => series.startsWith(`${name}|`))
      .map(([series, value]) => {
        const values = series.split('|').slice(1);
        values.push(values.splice(labels.length - 1).join('|'));
        return {
          labels: Object.fromEntries(labels.map((label, at) => [label, values[at] ?? ''])),
          value: Number(value),
        };
      });
  const counters = Object.entries(COUNTERS).map(([name, labels]) => [name, read(name, labels)]);
  return Object.fromEntries(counters);
}

const activityCounts = hash.transform(
  (stored): Partial<ActivityCounts> =>
    Object.fromEntries(Object.entries(stored).map(([field, amount]) => [field, Number(amount)])),
);

/** The latest `count` buckets by Redis's clock, oldest first, each with the time at which it begins. */
export const readBuckets = script('fleet/read-activity', {
  access: 'read',
  args: { bucketMs: 'number', count: 'number' },
  reply: z.array(z.tuple([count, activityCounts])),
});
