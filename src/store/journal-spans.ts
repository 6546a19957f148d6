import type { Reason, Run, Status } from '../run/run.ts';
import { script } from './lua/script.ts';
import type { Store } from './store.ts';

/** A stretch of a run's journal, measured but not read, and where the run stood at that instant. */
export interface Span extends Pick<Run, 'status' | 'reason'> {
  /** Of the whole journal. */
  length: number;
  entries: number;
  bytes: number;
}

export interface SpanBounds {
  /** The entry to begin at. */
  first: number;
  backwards?: boolean;
  /** So many are taken whatever their size, if the journal has them. */
  leastEntries: number;
  mostEntries: number;
  mostBytes: number;
}

const MEASURE = script(
  'read',
  /* lua */ `
  local id, first, step, least, most, mostBytes = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
  local status, reason = unpack(redis.call('HMGET', P .. 'run:' .. id, 'status', 'reason'))
  if not status then return end
  local length, entries, bytes = redis.call('LLEN', P .. 'journal:' .. id), 0, 0
  for index = first, step > 0 and length - 1 or 0, step do
    local entry = entries < most and redis.call('LINDEX', P .. 'journal:' .. id, index)
    if not entry then break end
    local size = referencedBytes(entry) or #entry
    if entries >= least and bytes + size > mostBytes then break end
    entries, bytes = entries + 1, bytes + size
  end
  return { status, reason, length, entries, bytes }`,
);

export async function measureJournal(store: Store, id: string, bounds: SpanBounds): Promise<Span | undefined> {
  const { first, backwards, leastEntries, mostEntries, mostBytes } = bounds;
  const args = [id, first, backwards ? -1 : 1, leastEntries, mostEntries, mostBytes];
  const row = await store.run<[Status, Reason | null, number, number, number] | null>(MEASURE, ...args);
  if (!row) return undefined;
  const [status, reason, length, entries, bytes] = row;
  return { status, reason: reason || null, length, entries, bytes };
}
