/** Reading runs from Redis. */
import { z } from 'zod';
import { rowRunId } from '../../run/backlog.ts';
import type { OpenStep } from '../../run/journal.ts';
import {
  NO_TOTALS,
  type Page,
  type PendingCall,
  type Reason,
  type Run,
  type Status,
  type Totals,
} from '../../run/run.ts';
import type { Key } from '../keys.ts';
import { count, hash, maybeText, record, textOf } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import { readJson, resolveEach, unlessDeleted } from '../redis/large-texts.ts';
import { readInPages } from '../redis/read-in-pages.ts';
import type { FieldsFor } from '../run-fields.ts';
import type { Store } from '../store.ts';
import { resolveOpenStep } from './open-step.ts';

/** A run as `lib/snapshot.lua` gives it. One that an earlier version stored for a webhook may lack newer fields. */
type Snapshot = FieldsFor<'shown'> & { pending?: string[] };

export interface RunFilter {
  agent?: string;
  status?: Status;
  reason?: string;
}

/** A run's status, the length of its journal and its unfinished step, all read at one instant. */
export interface Head extends Pick<Run, 'status' | 'reason' | 'steps'> {
  length: number;
  open?: OpenStep;
}

/** A stretch of a run's journal, measured but not read, with the length of the whole and where the run stood. */
export interface Span extends Pick<Head, 'status' | 'reason' | 'length'> {
  entries: number;
  bytes: number;
}

export type Ending = Pick<Run, 'status' | 'reason' | 'message' | 'costUsd' | 'output'>;

const STANDING = {
  status: textOf<Status>(),
  reason: maybeText.transform((reason) => (reason as Reason) || null),
  length: count,
};

const get = script('runs/get', { access: 'read', gathered: true, args: { runId: 'text' }, reply: maybeText });
const head = script('runs/head', {
  access: 'read',
  args: { runId: 'text' },
  reply: record({ ...STANDING, steps: count, step: hash }).optional(),
});
const list = script('runs/list', {
  access: 'read',
  args: { agent: 'text?', status: 'text?', reason: 'text?', before: 'text', limit: 'number' },
  reply: z.array(z.tuple([z.string(), z.number()])),
});
const endings = script('runs/endings', {
  access: 'read',
  args: { backlog: 'text', rowIds: 'list', runIds: 'list' },
  reply: z.array(hash.nullable()),
});

/** Counts the entries, from `first`, that fit the bounds. `leastEntries` are counted whatever their size. */
export const measureJournal = script('runs/measure-journal', {
  access: 'read',
  args: {
    runId: 'text',
    first: 'number',
    backwards: 'flag',
    leastEntries: 'number',
    mostEntries: 'number',
    mostBytes: 'number',
  },
  reply: record({ ...STANDING, entries: count, bytes: count }).optional(),
});

export async function readRun(store: Store, runId: string): Promise<Run | undefined> {
  const snapshot = await get(store, { runId });
  return snapshot ? toRun(store, runId, snapshot).catch(unlessDeleted) : undefined;
}

export async function toRun(store: Store, id: string, json: string): Promise<Run> {
  const stored: Snapshot = JSON.parse(json);
  const { steps, toolErrors, usage }: Totals = stored.totals ? JSON.parse(stored.totals) : NO_TOTALS;
  const { status, reason, message, costUsd } = endingOf(stored);
  const pending = (stored.pending ?? []).map((call): PendingCall & { order: number } => ({
    attempt: 1,
    ...JSON.parse(call),
  }));
  return {
    id,
    agent: stored.agent as string,
    group: stored.group || null,
    status,
    reason,
    message,
    output: stored.output ? await readJson(store, stored.output) : null,
    unresolved: stored.unresolved ?? null,
    pending: pending.sort((a, b) => a.order - b.order).map(({ order: _order, ...call }) => call),
    unread: Number(stored.unread ?? 0),
    parentId: stored.parent ?? null,
    children: Number(stored.children ?? 0),
    steps,
    toolErrors,
    usage: { ...usage },
    costUsd,
    createdAt: timeOfStamp(stored.order as string),
    updatedAt: new Date(Number(stored.updated)).toISOString(),
  };
}

function endingOf({
  status,
  reason,
  message,
  totals,
  childrenUsd,
  childrenUnpriced,
}: Snapshot): Omit<Ending, 'output'> {
  const { costUsd: ownUsd }: Totals = totals ? JSON.parse(totals) : NO_TOTALS;
  const costUsd = ownUsd === null || childrenUnpriced ? null : Number((ownUsd + Number(childrenUsd ?? 0)).toFixed(10));
  return { status: status as Status, reason: (reason as Reason) || null, message: message || null, costUsd };
}

export function timeOfStamp(stamp: string | number): string {
  return new Date(Number(stamp) / 1000).toISOString();
}

/** Newest first. */
export async function listRuns(
  store: Store,
  filter: RunFilter,
  limit: number,
  cursor?: string | null,
): Promise<Page<Run>> {
  const { status, reason } = filter;
  const found = await list(store, { ...filter, before: cursor ? `(${cursor}` : '+inf', limit: limit + 1 });
  const page = found.slice(0, limit);
  const runs = await Promise.all(page.map(([id]) => readRun(store, id)));
  // A run may have moved on since the index was read.
  const items = runs.filter(
    (run): run is Run => !!run && (!status || run.status === status) && (!reason || run.reason === reason),
  );
  return { items, cursor: found.length > limit ? String(page.at(-1)?.[1]) : null };
}

/** Entries `from` up to, but not including, `to`. */
export async function readJournal(store: Store, id: string, from: number, to: number): Promise<Buffer[]> {
  const read = (start: number, end: number): Promise<Buffer[]> =>
    store.send((redis) => redis.lrangeBuffer(store.key(`journal:${id}`), start, end - 1));
  return resolveEach(store, await readInPages(from, to, read, ({ length }) => length));
}

export async function readHead(store: Store, runId: string, triesLeft = 3): Promise<Head | undefined> {
  const found = await head(store, { runId });
  if (!found) return undefined;
  const { step, ...standing } = found;
  try {
    return { ...standing, open: await resolveOpenStep(store, step) };
  } catch (error) {
    if (triesLeft === 1) throw error;
    // The open step's large texts are deleted when it is committed. If that happened between the two reads, read again.
    return unlessDeleted(error) ?? readHead(store, runId, triesLeft - 1);
  }
}

export function readChildren(store: Store, id: string): Promise<string[]> {
  return store.send((redis) => redis.lrange(store.key(`children:${id}`), 0, -1));
}

/** Whether a person is being asked about the call, or has decided on it. */
export async function hasAskedAbout(store: Store, id: string, callId: string): Promise<boolean> {
  const fields = [`approval:${callId}`, `outcome_unknown:${callId}`];
  const read = (hash: Key): Promise<unknown[]> => store.send((redis) => redis.hmget(store.key(hash), ...fields));
  return (await Promise.all([read(`pending:${id}`), read(`verdicts:${id}`)])).flat().some(Boolean);
}

/** The id that a rejected goal's run would have had. Null for a dead letter of any other kind. */
export function readIntendedRunId(store: Store, deadLetterId: string): Promise<string | null> {
  return store.send((redis) => redis.hget(store.key(`letter:${deadLetterId}`), 'as'));
}

/** Where the run of each of a backlog's rows stands, if it has one. */
export async function readEndings(
  store: Store,
  backlog: { name: string; uid: string },
  ids: string[],
): Promise<(Ending | undefined)[]> {
  const read = (start: number, end: number): Promise<(Snapshot | null)[]> => {
    const rowIds = ids.slice(start, end);
    return endings(store, { backlog: backlog.name, rowIds, runIds: rowIds.map((id) => rowRunId(backlog, id)) });
  };
  const found = await readInPages(0, ids.length, read, (run) => run?.output?.length);
  const outputs = await resolveEach(
    store,
    found.map((run) => run?.output ?? null),
  );
  return found.map((run, index) =>
    run ? { ...endingOf(run), output: JSON.parse(outputs[index] ?? 'null') } : undefined,
  );
}
