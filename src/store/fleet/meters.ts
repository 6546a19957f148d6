/** The fleet's counters. They live in Redis, so that any server gives the figures of every worker. */
import { dayScope, OPEN_DAY, startOfDay, toNano } from '../limits/caps.ts';
import { pairs, script } from '../lua/script.ts';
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

const ADD = script(
  'always',
  /* lua */ `${OPEN_DAY}
  if isResent(ARGV[1]) then return end
  remember(ARGV[1])
  local tally, day = cjson.decode(ARGV[2]), ARGV[3]
  openDay(day, tonumber(ARGV[4]))
  redis.call('HINCRBY', P .. 'cap:' .. day, 'spent', ARGV[5])
  redis.call('HINCRBY', P .. 'cap:' .. day, 'lost', ARGV[6])
  for series, amount in pairs(tally.counters) do redis.call('HINCRBYFLOAT', P .. 'meters', series, amount) end
  for field, amount in pairs(tally.activity) do addActivity(field, amount) end`,
);

export async function addTally(store: Store, tally: Tally): Promise<void> {
  const day = dayScope();
  const uncapped = [toNano(tally.uncapped.spentUsd), toNano(tally.uncapped.lostUsd)];
  await store.run(ADD, crypto.randomUUID(), JSON.stringify(tally), day, startOfDay(day) as number, ...uncapped);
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

const BUCKETS = script(
  'read',
  /* lua */ `
  local size, count, buckets = tonumber(ARGV[1]), tonumber(ARGV[2]), {}
  for ago = count - 1, 0, -1 do
    local number = math.floor(now() / size) - ago
    buckets[#buckets + 1] = { number * size, redis.call('HGETALL', P .. 'activity:' .. size .. ':' .. number) }
  end
  return buckets`,
);

/** The latest `count` buckets by Redis's clock, oldest first. */
export async function readBuckets(
  store: Store,
  bucketMs: number,
  count: number,
): Promise<{ atMs: number; counts: Partial<ActivityCounts> }[]> {
  const buckets = await store.run<[number, string[]][]>(BUCKETS, bucketMs, count);
  return buckets.map(([atMs, fields]) => ({
    atMs,
    counts: Object.fromEntries(pairs(fields).map(([field, amount]) => [field, Number(amount)])),
  }));
}

// A queue is in order within each priority, so its oldest job is the first of one of them.
const QUEUES = script(
  'read',
  /* lua */ `
  local PRIORITY_WIDTH, lines = 2 ^ 32, {}
  for i = 2, #ARGV do
    local queue, since = ARGV[1] .. ARGV[i] .. ':', now()
    local function consider(job)
      local added, data = unpack(redis.call('HMGET', queue .. job, 'timestamp', 'data'))
      local isJson, fields = pcall(cjson.decode, data)
      if not added or not isJson or type(fields) ~= 'table' then return end
      -- A delayed job has waited only since it was due.
      local due = tonumber(redis.call('HGET', P .. 'run:' .. tostring(fields.run), 'due')) or 0
      since = math.min(since, math.max(tonumber(added), due))
    end

    local first, from = redis.call('LINDEX', queue .. 'wait', -1), 0
    if first then consider(first) end
    while true do
      local job, score = unpack(redis.call('ZRANGE', queue .. 'prioritized', from, '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES'))
      if not job then break end
      consider(job)
      from = (math.floor(score / PRIORITY_WIDTH) + 1) * PRIORITY_WIDTH
    end
    lines[i - 1] = { ARGV[i], redis.call('LLEN', queue .. 'wait') + redis.call('ZCARD', queue .. 'prioritized'), now() - since }
  end
  return lines`,
);

export interface QueueReading {
  agent: string;
  /** Steps that are due, and wait for a worker. */
  depth: number;
  oldestWaitMs: number;
}

export async function readQueues(store: Store, agents: string[]): Promise<QueueReading[]> {
  const queues = await store.run<[string, number, number][]>(QUEUES, store.queuePrefix, ...agents);
  return queues.map(([agent, depth, oldestWaitMs]) => ({ agent, depth, oldestWaitMs }));
}
