/** A backlog's own record. Its rows are stored as they came, and become runs only a window at a time. */
import { z } from 'zod';
import type { Effort } from '../../agent/agent.ts';
import type { JsonObject } from '../../base/json.ts';
import type { Mode } from '../../run/backlog.ts';
import type { Status } from '../../run/run.ts';
import { spendingOf, toNano, toUsd, unpark } from '../limits/caps.ts';
import { replySizeOf } from '../limits/reply-sizes.ts';
import { count, flag, hash, record } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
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
  /** While sampling, how many rows are to have been started. */
  sample: number;
  /** The first rows have run, so the rest may follow in the backlog's own mode. */
  tried: boolean;
  /** The steward has found that what is left of the cap is not worth a row. */
  short: boolean;
  total: number;
  /** How many rows have been given a run. */
  started: number;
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

const read = script('backlogs/read', {
  access: 'read',
  args: { name: 'text' },
  reply: record({ own: hash, cap: hash, replies: hash, batchesOpen: count, pooled: count, now: count }),
});
const create = script('backlogs/create', { access: 'write', args: { name: 'text', uid: 'text', recipe: 'text' } });
const steered = z.enum(['steered', 'cancelled', 'loading']).optional();
const steer = script('backlogs/steer', {
  args: { name: 'text', state: 'text', choice: 'text?', limit: 'text?', fields: 'fields' },
  reply: steered,
});
const note = script('backlogs/note', { args: { name: 'text', uid: 'text', resumedAt: 'text?', findings: 'fields' } });

/** Takes the backlog off the stewards' list if there is nothing to do for it, and says whether it did. */
export const restIfIdle = script('backlogs/rest', { args: { name: 'text' }, reply: flag });

export async function readBacklog(store: Store, name: string): Promise<BacklogRecord | undefined> {
  const { own, cap, replies, ...moment } = await read(store, { name });
  if (!own.recipe) return undefined;
  const size = replySizeOf(replies);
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
    started: count('fed'),
    counts: Object.keys(own)
      .filter((field) => field.startsWith('runs|'))
      .map((field) => ({ status: field.split('|')[1], reason: field.split('|')[2], count: count(field) })),
    cap: { maxUsd: toUsd(cap.limit), ...spendingOf(cap) },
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
      size && replies.input
        ? toUsd(Number(replies.input) + size.usualTokens * Number(replies.perToken ?? 0))
        : undefined,
    batchesSent: count('batchesSent'),
    ...moment,
    finishBy: count('finishBy') || undefined,
    resumed: { at: count('resumedAt'), ended: count('endedBefore') },
    createdAt: count('created'),
  };
}

export function listBacklogNames(store: Store): Promise<string[]> {
  return store.send((redis) => redis.zrange(store.key('backlogs'), '0', '-1', 'REV'));
}

/** Does nothing if there is one of that name. */
export async function createBacklog(store: Store, name: string, recipe: Recipe): Promise<void> {
  await create(store, { name, uid: crypto.randomUUID().slice(0, 6), recipe: JSON.stringify(recipe) });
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

/** Nothing brings a cancelled backlog back. */
export async function steerBacklog(store: Store, name: string, steering: Steering): Promise<z.output<typeof steered>> {
  const { state, maxUsd, mode, finishBy, sample } = steering;
  const [choice, files] = [steering.choice, steering.files].map((value) => value && JSON.stringify(value));
  const limit = maxUsd ? String(toNano(maxUsd)) : undefined;
  const outcome = await steer(store, { name, state, choice, limit, fields: { choice, files, mode, finishBy, sample } });
  await unpark(store);
  return outcome;
}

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
  await note(store, { ...backlog, resumedAt: always ? undefined : String(backlog.resumed.at), findings });
}

export function backlogsWithWork(store: Store): Promise<string[]> {
  return store.send((redis) => redis.smembers(store.key('tended')));
}
