/** A backlog's rows: in through a staging list, so that a bad file adds none, and out in order. */

import { stringify } from '../../base/json.ts';
import { type Row, rowRunId } from '../../run/backlog.ts';
import { count, flag } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import { readFields, Uploads } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';
import type { BacklogRecord } from './record.ts';

const LONGEST_LOAD_MS = 24 * 3_600_000;
export const ROWS_AT_ONCE = 1000;
const BYTES_AT_ONCE = 2 * 2 ** 20;

/** The names of the columns are left out where they are the backlog's, in order. */
export function encodeRow(row: Row, columns: string[]): string {
  const names = Object.keys(row);
  return stringify(names.every((name, index) => name === columns[index]) ? Object.values(row) : row);
}

export async function readRows(
  store: Store,
  { name, columns }: BacklogRecord,
  ids: string[],
): Promise<(Row | undefined)[]> {
  return (await readFields(store, `rows:${name}`, ids)).map((json) => {
    const cells = json === null ? undefined : JSON.parse(json.toString());
    return Array.isArray(cells) ? Object.fromEntries(cells.map((cell, index) => [columns[index], cell])) : cells;
  });
}

const OF_ROWS = { name: 'text', runPrefix: 'text' } as const;
const rowsOf = (backlog: BacklogRecord): { name: string; runPrefix: string } => ({
  name: backlog.name,
  runPrefix: rowRunId(backlog, ''),
});

const countFitting = script('backlogs/count-fitting', {
  access: 'read',
  args: { ...OF_ROWS, mostBytes: 'number', rowIds: 'list' },
  reply: count,
});
const stage = script('backlogs/stage', {
  access: 'write',
  scratch: true,
  args: { id: 'text', length: 'number', entries: 'list' },
});
const admit = script('backlogs/admit', { access: 'write', args: { ...OF_ROWS, staged: 'text' }, reply: flag });
const remove = script('backlogs/remove', { args: OF_ROWS, reply: flag });

/** Puts the backlog's rows in the order of the `staged` ids. */
export const reorderRows = script('backlogs/reorder', { args: { name: 'text', staged: 'text' } });

/** Only after their runs have been made, so that a crash in between loses no row. */
export const markStarted = script('backlogs/mark-started', { args: { name: 'text', rowIds: 'list' } });

/** Splits ids into lots, in order, each of whose rows and answers fit in memory together. */
export async function* inLots(store: Store, backlog: BacklogRecord, ids: string[]): AsyncGenerator<string[]> {
  for (const left = [...ids]; left.length > 0; ) {
    yield left.splice(0, await countFitting(store, { ...rowsOf(backlog), mostBytes: BYTES_AT_ONCE, rowIds: left }));
  }
}

export function readIds(
  store: Store,
  list: 'order' | 'unfed',
  name: string,
  from: number,
  count: number,
): Promise<string[]> {
  return store.send((redis) => redis.lrange(store.key(`${list}:${name}`), from, from + count - 1));
}

/** A list that expires by itself if whoever was filling it dies. */
export class Staging {
  readonly id = crypto.randomUUID();
  length = 0;
  readonly #store: Store;
  readonly #uploads: Uploads;

  constructor(store: Store) {
    this.#store = store;
    this.#uploads = new Uploads(store, 'write', LONGEST_LOAD_MS);
  }

  /** With `rows`, each id is followed by its row. */
  async add(ids: string[], rows?: string[]): Promise<void> {
    if (ids.length === 0) return;
    const stored = rows && (await this.#uploads.put(rows));
    const entries = stored ? ids.flatMap((id, index) => [id, stored[index] as string]) : ids;
    await stage(this.#store, { id: this.id, length: this.length, entries });
    this.length += entries.length;
  }

  async discard(): Promise<void> {
    await Promise.allSettled([this.#store.redis.unlink(this.#store.key(`staged:${this.id}`)), this.#uploads.discard()]);
  }
}

/** Moves staged ids and rows, which alternate, into the backlog. */
export async function admitRows(store: Store, backlog: BacklogRecord, staged: Staging): Promise<void> {
  while (await admit(store, { ...rowsOf(backlog), staged: staged.id }));
}

/** A row that is then met again further down already has its run, and is passed over. */
export async function startFirst(store: Store, name: string, ids: string[]): Promise<void> {
  if (ids.length > 0) await store.send((redis) => redis.lpush(store.key(`unfed:${name}`), ...ids));
}

export async function openRuns(store: Store, name: string, cursor: string): Promise<{ ids: string[]; cursor: string }> {
  const [next, ids] = await store.send((redis) => redis.sscan(store.key(`open:${name}`), cursor, 'COUNT', 200));
  return { ids, cursor: next };
}

/** Deletes a backlog, none of whose runs may be open, with its rows and runs. */
export async function deleteBacklog(store: Store, backlog: BacklogRecord): Promise<void> {
  while (await remove(store, rowsOf(backlog)));
}
