/**
 * A backlog's own record. Its rows are stored as they came, and become runs only a window at a time.
 *
 *   backlog:<name>   hash  its settings, its state, and counts that the machine keeps as its runs change
 *   rows:<name>      hash  row id → cells
 *   order:<name>     list  row ids, as in the file
 *   unfed:<name>     list  row ids that may have no run yet
 *   open:<name>      set   its runs that have not ended
 *   purged:<name>    hash  row id → how its run had ended, for a row that was purged
 *   backlogs         zset  names by age
 *   tended           set   names that may need a steward
 */
import type { Effort } from '../../agent/agent.ts';
import type { JsonObject } from '../../base/json.ts';
import type { Mode } from '../../run/backlog.ts';
import type { Status } from '../../run/run.ts';
import { toNano, toUsd, unpark } from '../limits/caps.ts';
import { pairs, script } from '../lua/script.ts';
import type { Store } from '../store.ts';

/** What makes a row a goal. It never changes. */
export interface Recipe {
  agent: string;
  goal?: string;
  idColumn?: string;
  context?: JsonObject;
}

export interface BacklogRecord {
  name: string;
  uid: string;
  recipe: Recipe;
  columns: string[];
  files: Record<string, string>;
  model?: string;
  effort?: Effort;
  mode: Mode;
  state: 'loading' | 'sampling' | 'running' | 'paused' | 'cancelled';
  reason?: string;
  message?: string;
  remark?: string;
  /** While sampling, how many rows are to have been fed. */
  sample: number;
  /** The first rows have run, so the rest may follow in the backlog's own mode. */
  tried: boolean;
  /** The steward has found that what is left of the cap is not worth a row. */
  short: boolean;
  total: number;
  fed: number;
  counts: { status: Status; reason: string; count: number }[];
  cap: { maxUsd: number; spentUsd: number; lostUsd: number; reservedUsd: number };
  /** How often a row has ended, which a redriven one does again. */
  endings: number;
  /** What the rows that have ended cost. */
  endedUsd: number;
  /** Sums over the rows that completed, by how they ran. */
  live: { rows: number; usd: number; usdSquared: number; ms: number; calls: number; coldUsd: number; warmUsd: number };
  batch: { rows: number; usd: number };
  /** A live call's usual reservation. */
  reservationUsd?: number;
  batchesSent: number;
  batchesOpen: number;
  pooled: number;
  finishBy?: number;
  /** When it was last started or resumed, and how many rows had ended by then. */
  resumed: { at: number; ended: number };
  createdAt: number;
  now: number;
}

export const backlogScope = (name: string): string => `backlog:${name}`;

const READ = script(
  'read',
  /* lua */ `
  local name = ARGV[1]
  return { redis.call('HGETALL', P .. 'backlog:' .. name), redis.call('HGETALL', P .. 'cap:backlog:' .. name),
    redis.call('HGETALL', P .. 'replies:backlog:' .. name), redis.call('HLEN', P .. 'batches:' .. name),
    redis.call('LLEN', P .. 'pool:' .. name), now() }`,
);

export async function readBacklog(store: Store, name: string): Promise<BacklogRecord | undefined> {
  const answer = await store.run<[string[], string[], string[], number, number, number]>(READ, name);
  const [own, cap, replies] = answer.slice(0, 3).map((flat) => Object.fromEntries(pairs(flat as string[]))) as [
    Fields,
    Fields,
    Fields,
  ];
  if (!own.recipe) return undefined;
  const count = (field: string): number => Number(own[field] ?? 0);
  return {
    name,
    uid: own.uid as string,
    recipe: JSON.parse(own.recipe),
    columns: JSON.parse(own.columns ?? '[]'),
    files: JSON.parse(own.files ?? '{}'),
    ...JSON.parse(own.choice ?? '{}'),
    mode: own.mode ?? 'live',
    state: own.state,
    reason: own.reason || undefined,
    message: own.message || undefined,
    remark: own.remark || undefined,
    sample: count('sample'),
    tried: own.tried === '1',
    short: own.short === '1',
    total: count('total'),
    fed: count('fed'),
    counts: Object.keys(own)
      .filter((field) => field.startsWith('runs|'))
      .map((field) => ({ status: field.split('|')[1], reason: field.split('|')[2], count: count(field) })),
    cap: {
      maxUsd: toUsd(cap.limit),
      spentUsd: toUsd(cap.spent),
      lostUsd: toUsd(cap.lost),
      reservedUsd: toUsd(cap.reserved),
    },
    endings: count('ended'),
    endedUsd: toUsd(own.endedSpent),
    live: {
      rows: count('live:rows'),
      usd: toUsd(own['live:spent']),
      usdSquared: count('live:squares'),
      ms: count('live:ms'),
      calls: count('live:calls'),
      coldUsd: toUsd(own['live:cold']),
      warmUsd: toUsd(own['live:warm']),
    },
    batch: { rows: count('batch:rows'), usd: toUsd(own['batch:spent']) },
    reservationUsd:
      replies.size && replies.input
        ? toUsd(Number(replies.input) + Number(replies.size) * Number(replies.perToken ?? 0))
        : undefined,
    batchesSent: count('batchesSent'),
    batchesOpen: answer[3],
    pooled: answer[4],
    finishBy: count('finishBy') || undefined,
    resumed: { at: count('resumedAt'), ended: count('endedBefore') },
    createdAt: count('created'),
    now: answer[5],
  };
}

type Fields = Record<string, string | undefined>;

export function listBacklogNames(store: Store): Promise<string[]> {
  return store.send((redis) => redis.zrange(store.key('backlogs'), '0', '-1', 'REV'));
}

const CREATE = script(
  'write',
  /* lua */ `
  local name, uid, recipe = unpack(ARGV)
  local key = P .. 'backlog:' .. name
  if redis.call('HEXISTS', key, 'recipe') == 1 then return end
  redis.call('HSET', key, 'uid', uid, 'recipe', recipe, 'state', 'loading', 'created', now())
  redis.call('ZADD', P .. 'backlogs', now(), name)`,
);

/** Does nothing if there is one of that name. */
export async function createBacklog(store: Store, name: string, recipe: Recipe): Promise<void> {
  await store.run(CREATE, name, crypto.randomUUID().slice(0, 6), JSON.stringify(recipe));
}

export interface Steering {
  state: 'sampling' | 'running' | 'paused' | 'cancelled';
  maxUsd?: number;
  mode?: Mode;
  /** Epoch milliseconds; 0 for none. */
  finishBy?: number;
  choice?: { model?: string; effort?: Effort };
  sample?: number;
  files?: Record<string, string>;
}

const STEER = script(
  'always',
  /* lua */ `
  local name, to = ARGV[1], cjson.decode(ARGV[2])
  local key = P .. 'backlog:' .. name
  local state, choice, ended = unpack(redis.call('HMGET', key, 'state', 'choice', 'ended'))
  if not state or state == 'cancelled' then return state end
  -- Only whoever has taken in all its rows gives a choice.
  if state == 'loading' and not to.choice and to.state ~= 'cancelled' then return state end

  if to.choice and choice and choice ~= to.choice then
    -- What was learnt of one model says nothing of another.
    for _, field in ipairs(redis.call('HKEYS', key)) do
      if string.match(field, '^live:') or string.match(field, '^batch:') then redis.call('HDEL', key, field) end
    end
    redis.call('HDEL', key, 'tried')
    redis.call('DEL', P .. 'replies:backlog:' .. name)
  end
  for _, field in ipairs({ 'choice', 'mode', 'finishBy', 'sample', 'files' }) do
    if to[field] then redis.call('HSET', key, field, to[field]) end
  end
  if to.limit then redis.call('HSET', P .. 'cap:backlog:' .. name, 'limit', to.limit) end
  redis.call('HDEL', key, 'reason', 'message', 'short', 'spellFailed', 'spellEnded')
  redis.call('HSET', key, 'state', to.state, 'resumedAt', now(), 'endedBefore', ended or 0)
  -- Here, and not by the caller, who might die: the sweeper finishes waking them.
  if to.state == 'running' or to.state == 'sampling' or to.state == 'cancelled' then beginWaking('backlog:' .. name) end
  tend(name)
  return 'steered'`,
);

type Steered = 'steered' | 'cancelled' | 'loading' | null;

/** Nothing brings a cancelled backlog back. */
export async function steerBacklog(
  store: Store,
  name: string,
  { maxUsd, choice, files, ...to }: Steering,
): Promise<Steered> {
  const steering = {
    ...to,
    limit: maxUsd && toNano(maxUsd),
    choice: choice && JSON.stringify(choice),
    files: files && JSON.stringify(files),
  };
  const outcome = await store.run<Steered>(STEER, name, JSON.stringify(steering));
  await unpark(store);
  return outcome;
}

const NOTE = script(
  'always',
  /* lua */ `
  local key = P .. 'backlog:' .. ARGV[1]
  local uid, resumedAt, state = unpack(redis.call('HMGET', key, 'uid', 'resumedAt', 'state'))
  if uid == ARGV[2] and (ARGV[3] == '' or resumedAt == ARGV[3]) then redis.call('HSET', key, unpack(ARGV, 4)) end`,
);

type Findings = Partial<
  Record<'tried' | 'short' | 'mode' | 'remark' | 'state' | 'reason' | 'message' | 'columns', string | number>
>;

/** Records what a steward has found, unless a person has steered the backlog since it was read. */
export async function noteFindings(
  store: Store,
  backlog: BacklogRecord,
  findings: Findings,
  { always = false } = {},
): Promise<void> {
  await store.run(
    NOTE,
    backlog.name,
    backlog.uid,
    always ? '' : backlog.resumed.at,
    ...Object.entries(findings).flat(),
  );
}

export function tendedBacklogs(store: Store): Promise<string[]> {
  return store.send((redis) => redis.smembers(store.key('tended')));
}

const REST = script(
  'always',
  /* lua */ `
  local name = ARGV[1]
  local state, fed, total = unpack(redis.call('HMGET', P .. 'backlog:' .. name, 'state', 'fed', 'total'))
  local hasRows = (tonumber(fed) or 0) < (tonumber(total) or 0) or redis.call('EXISTS', P .. 'open:' .. name) == 1
  if state == 'sampling' or (state == 'running' and hasRows) then return 0 end
  if redis.call('EXISTS', P .. 'pool:' .. name, P .. 'batches:' .. name) > 0 then return 0 end
  redis.call('SREM', P .. 'tended', name)
  return 1`,
);

/** Takes the backlog off the stewards' list if there is nothing to do for it, and says whether it did. */
export async function restIfIdle(store: Store, name: string): Promise<boolean> {
  return (await store.run(REST, name)) === 1;
}
