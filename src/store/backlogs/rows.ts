/** A backlog's rows: in through a staging list, so that a bad file adds none, and out in order. */

import { stringify } from '../../base/json.ts';
import { type Row, rowRunId } from '../../run/backlog.ts';
import { script } from '../lua/script.ts';
import { LONGEST_REFERENCE } from '../machine/texts.ts';
import { type Given, readTexts, Uploads } from '../redis/large-texts.ts';
import { DELETE_RUN } from '../runs/deleting.ts';
import type { Store } from '../store.ts';
import type { BacklogRecord } from './record.ts';

const STAGED_FOR_SECONDS = 3600;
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
  return (await readTexts(store, `rows:${name}`, ids)).map((json) => {
    const cells = json === null ? undefined : JSON.parse(json);
    return Array.isArray(cells) ? Object.fromEntries(cells.map((cell, index) => [columns[index], cell])) : cells;
  });
}

const COUNT_FITTING = script(
  'read',
  /* lua */ `
  local function bytesOf(hash, field)
    local bytes = redis.call('HSTRLEN', hash, field)
    return bytes > 0 and bytes <= ${LONGEST_REFERENCE} and referencedBytes(redis.call('HGET', hash, field)) or bytes
  end
  local rows, runPrefix, bytes = P .. 'rows:' .. ARGV[1], ARGV[2], 0
  for i = 3, #ARGV do
    bytes = bytes + bytesOf(rows, ARGV[i]) + bytesOf(P .. 'run:' .. runPrefix .. ARGV[i], 'output')
    if bytes > ${BYTES_AT_ONCE} and i > 3 then return i - 3 end
  end
  return #ARGV - 2`,
);

/** Splits ids into lots, in order, each of whose rows and answers fit in memory together. */
export async function* inLots(store: Store, backlog: BacklogRecord, ids: string[]): AsyncGenerator<string[]> {
  for (const left = [...ids]; left.length > 0; ) {
    yield left.splice(0, await store.run<number>(COUNT_FITTING, backlog.name, rowRunId(backlog, ''), ...left));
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
  readonly key: string;
  length = 0;
  readonly #store: Store;
  readonly #uploads: Uploads;

  constructor(store: Store) {
    this.#store = store;
    this.#uploads = new Uploads(store, STAGE, LONGEST_LOAD_MS);
    this.key = store.key(`staged:${crypto.randomUUID()}`);
  }

  async add(entries: Given[]): Promise<void> {
    if (entries.length === 0) return;
    await this.#store.run(STAGE, this.key, this.length, STAGED_FOR_SECONDS, ...(await this.#uploads.put(entries)));
    this.length += entries.length;
  }

  async discard(): Promise<void> {
    await Promise.allSettled([this.#store.redis.unlink(this.key), this.#uploads.discard()]);
  }
}

const STAGE = script(
  'write',
  /* lua */ `
  needRoom()
  local length = redis.call('LLEN', ARGV[1])
  if length < tonumber(ARGV[2]) then return redis.error_reply('ERR the rows read so far have expired') end
  if length == tonumber(ARGV[2]) then redis.call('RPUSH', ARGV[1], unpack(ARGV, 4)) end
  redis.call('EXPIRE', ARGV[1], ARGV[3])`,
  { scratch: true },
);

const ADMIT = script(
  'write',
  /* lua */ `
  local name, staged, runPrefix = unpack(ARGV)
  if redis.call('EXISTS', P .. 'backlog:' .. name) == 0 then return 0 end
  local added, bytes, isWhole, fault = {}, 0, true, nil
  -- Redis serves nobody else meanwhile. With 500 bytes added for each row, this is under 600 of them.
  while bytes < 300000 do
    local entry = redis.call('LPOP', staged, 2)
    if not entry then break end
    bytes = bytes + #entry[2] + 500
    local isPurged = redis.call('HEXISTS', P .. 'purged:' .. name, entry[1]) == 1
    if not isPurged then isWhole, fault = pcall(keepText, 'run:' .. runPrefix .. entry[1], entry[2]) end
    if not isWhole then break end -- the rows before it must still be listed
    if not isPurged and redis.call('HSET', P .. 'rows:' .. name, entry[1], entry[2]) == 1 then added[#added + 1] = entry[1] end
  end
  if #added > 0 then
    redis.call('RPUSH', P .. 'order:' .. name, unpack(added))
    redis.call('RPUSH', P .. 'unfed:' .. name, unpack(added))
    redis.call('HINCRBY', P .. 'backlog:' .. name, 'total', #added)
  end
  if not isWhole then error(redis.error_reply(fault)) end
  return redis.call('LLEN', staged)`,
);

/** Moves staged ids and rows, which alternate, into the backlog. */
export async function admitRows(store: Store, backlog: BacklogRecord, staged: Staging): Promise<void> {
  while ((await store.run<number>(ADMIT, backlog.name, staged.key, rowRunId(backlog, ''))) > 0);
}

// Not if another process has added rows meanwhile, which this order would leave out.
const REORDER = script(
  'always',
  /* lua */ `
  local order = P .. 'order:' .. ARGV[1]
  if redis.call('LLEN', ARGV[2]) ~= redis.call('LLEN', order) then return end
  redis.call('UNLINK', order)
  redis.call('RENAME', ARGV[2], order)
  redis.call('PERSIST', order)`,
);

export async function reorderRows(store: Store, name: string, ids: Staging): Promise<void> {
  await store.run(REORDER, name, ids.key);
}

/** A row that is then met again further down already has its run, and is passed over. */
export async function feedFirst(store: Store, name: string, ids: string[]): Promise<void> {
  if (ids.length > 0) await store.send((redis) => redis.lpush(store.key(`unfed:${name}`), ...ids));
}

const DROP_FED = script(
  'always',
  /* lua */ `
  local unfed = P .. 'unfed:' .. ARGV[1]
  for i = 2, #ARGV do
    if redis.call('LINDEX', unfed, 0) == ARGV[i] then redis.call('LPOP', unfed) end
  end`,
);

/** Only after their runs have been made, so that a crash in between loses no row. */
export async function dropFed(store: Store, name: string, ids: string[]): Promise<void> {
  await store.run(DROP_FED, name, ...ids);
}

export async function openRuns(store: Store, name: string, cursor: string): Promise<{ ids: string[]; cursor: string }> {
  const [next, ids] = await store.send((redis) => redis.sscan(store.key(`open:${name}`), cursor, 'COUNT', 200));
  return { ids, cursor: next };
}

const REMOVE = script(
  'always',
  /* lua */ `${DELETE_RUN}
  local name, runPrefix = unpack(ARGV)
  for _, id in ipairs(redis.call('LRANGE', P .. 'order:' .. name, 0, share - 1)) do
    local run = load(runPrefix .. id)
    if run and not delete(run) then break end
    dropTexts('run:' .. runPrefix .. id) -- a row has them before it has its run
    redis.call('LPOP', P .. 'order:' .. name)
  end
  if redis.call('EXISTS', P .. 'order:' .. name) == 1 then return 1 end

  for _, kind in ipairs({ 'backlog:', 'rows:', 'unfed:', 'open:', 'purged:', 'cap:backlog:', 'replies:backlog:', 'parked:backlog:' }) do
    redis.call('UNLINK', P .. kind .. name)
  end
  redis.call('ZREM', P .. 'backlogs', name)
  redis.call('SREM', P .. 'tended', name)
  return 0`,
);

/** Deletes a backlog, none of whose runs may be open, with its rows and runs. */
export async function deleteBacklog(store: Store, backlog: BacklogRecord): Promise<void> {
  while (await store.run(REMOVE, backlog.name, rowRunId(backlog, '')));
}
