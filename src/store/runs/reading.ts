/** Reading runs. */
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
import { script } from '../lua/script.ts';
import { RUN_ROW, type RunRow } from '../machine/run-row.ts';
import { readJson, resolveEach, unlessDeleted } from '../redis/large-texts.ts';
import { readInPages } from '../redis/read-in-pages.ts';
import type { Store } from '../store.ts';
import { resolveOpenStep } from './claim.ts';

type Text = string | null;

const GET = script('read', /* lua */ `${RUN_ROW} return runRow(ARGV[1])`, { gathered: true });

export async function readRun(store: Store, id: string): Promise<Run | undefined> {
  const row = await store.run<Text>(GET, id);
  return row ? toRun(store, id, row).catch(unlessDeleted) : undefined;
}

export async function toRun(store: Store, id: string, json: string): Promise<Run> {
  const row: RunRow = JSON.parse(json);
  const { agent, status, reason, message, order, updated, totals, output, childrenUsd, group, pending = [] } = row;
  const { steps, toolErrors, usage, costUsd }: Totals = totals ? JSON.parse(totals) : NO_TOTALS;
  return {
    id,
    agent,
    group: group || null,
    status: status as Status,
    reason: (reason as Reason) || null,
    message: message || null,
    output: output ? await readJson(store, output) : null,
    unresolved: row.unresolved ?? null,
    pending: pending
      .map((call): PendingCall & { order: number } => JSON.parse(call))
      .sort((a, b) => a.order - b.order)
      .map(({ order: _order, attempt = 1, ...call }) => ({ ...call, attempt })),
    unread: Number(row.unread ?? 0),
    parentId: row.parent ?? null,
    children: Number(row.children ?? 0),
    steps,
    toolErrors,
    usage: { ...usage },
    costUsd: row.childrenUnpriced ? null : withChildren(costUsd, childrenUsd),
    createdAt: timeOfStamp(order),
    updatedAt: new Date(Number(updated)).toISOString(),
  };
}

function withChildren(ownUsd: number | null, childrenUsd?: Text): number | null {
  return ownUsd === null || !childrenUsd ? ownUsd : Number((ownUsd + Number(childrenUsd)).toFixed(10));
}

export function timeOfStamp(stamp: string | number): string {
  return new Date(Number(stamp) / 1000).toISOString();
}

export interface RunFilter {
  agent?: string;
  status?: Status;
  reason?: string;
}

// One index for each status and reason, merged: a few dozen at most, however many runs or agents there are.
const LIST = script(
  'read',
  /* lua */ `
  local agent, status, reason, before, limit = unpack(ARGV)
  local found = {}
  for _, group in ipairs(redis.call('HKEYS', P .. 'counts')) do
    local a, s, r = string.match(group, '^(.-)|(.-)|(.*)$')
    if a == agent and (status == '' or s == status) and (reason == '' or r == reason) then
      local page = redis.call('ZRANGE', P .. 'runs:' .. group, before, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, limit, 'WITHSCORES')
      for i = 1, #page, 2 do found[#found + 1] = { page[i], tonumber(page[i + 1]) } end
    end
  end
  table.sort(found, function(a, b) return a[2] > b[2] end)
  return { unpack(found, 1, math.min(#found, tonumber(limit))) }`,
);

/** Newest first. */
export async function listRuns(
  store: Store,
  filter: RunFilter,
  limit: number,
  cursor?: string | null,
): Promise<Page<Run>> {
  const { agent = '*', status = '', reason = '' } = filter;
  const found = await store.run<[string, number][]>(
    LIST,
    agent,
    status,
    reason,
    cursor ? `(${cursor}` : '+inf',
    limit + 1,
  );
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

/** Whether a person is being asked about the call, or has decided on it. */
export async function hasAskedAbout(store: Store, id: string, callId: string): Promise<boolean> {
  const fields = [`approval:${callId}`, `outcome_unknown:${callId}`];
  const read = (hash: string): Promise<unknown[]> => store.send((redis) => redis.hmget(store.key(hash), ...fields));
  return (await Promise.all([read(`pending:${id}`), read(`verdicts:${id}`)])).flat().some(Boolean);
}

const HEAD = script(
  'read',
  /* lua */ `
  local id = ARGV[1]
  local v = redis.call('HMGET', P .. 'run:' .. id, 'status', 'reason', 'steps')
  if not v[1] then return end
  return { v[1], v[2], tonumber(v[3]) or 0, redis.call('LLEN', P .. 'journal:' .. id), redis.call('HGETALL', P .. 'step:' .. id) }`,
);

/** The end of a run's record, at one instant. */
export interface Head extends Pick<Run, 'status' | 'reason' | 'steps'> {
  length: number;
  open?: OpenStep;
}

export async function readHead(store: Store, id: string, triesLeft = 3): Promise<Head | undefined> {
  const row = await store.run<[Status, Reason, number, number, string[]] | null>(HEAD, id);
  if (!row) return undefined;
  const [status, reason, steps, length, step] = row;
  try {
    return { status, reason: reason || null, steps, length, open: await resolveOpenStep(store, step) };
  } catch (error) {
    if (triesLeft === 1) throw error;
    // The step has been committed meanwhile.
    return unlessDeleted(error) ?? readHead(store, id, triesLeft - 1);
  }
}

export type Ending = Pick<Run, 'status' | 'reason' | 'message' | 'costUsd' | 'output'>;

const ENDINGS = script(
  'read',
  /* lua */ `
  local function purgedRow(id)
    local backlog, row = string.match(id, '^(.-)~.-/(.*)')
    local ending = backlog and redis.call('HGET', P .. 'purged:' .. backlog, row)
    if not ending then return false end
    local status, reason, totals, childrenUsd, childrenUnpriced = unpack(cjson.decode(ending))
    return { status, reason, 'This row was purged.', totals, false, childrenUsd or false, childrenUnpriced or false }
  end

  local rows = {}
  for i, id in ipairs(ARGV) do
    local key = P .. 'run:' .. id
    rows[i] = redis.call('EXISTS', key) == 1 and redis.call('HMGET', key, 'status', 'reason', 'message', 'totals', 'output', 'childrenUsd', 'childrenUnpriced')
      or purgedRow(id)
  end
  return rows`,
);

type EndingRow = [
  Status,
  Reason,
  message: string,
  totals: Text,
  output: Text,
  childrenUsd: Text,
  childrenUnpriced: Text,
];

/** Where each of many runs stands. */
export async function readEndings(store: Store, ids: string[]): Promise<(Ending | undefined)[]> {
  const read = (start: number, end: number): Promise<(EndingRow | null)[]> =>
    store.run(ENDINGS, ...ids.slice(start, end));
  const rows = await readInPages(0, ids.length, read, (row) => row?.[4]?.length);
  const outputs = await resolveEach(
    store,
    rows.map((row) => row?.[4] ?? null),
  );
  return rows.map((row, index) => {
    if (!row) return undefined;
    const [status, reason, message, totals, , childrenUsd, childrenUnpriced] = row;
    const { costUsd }: Totals = totals ? JSON.parse(totals) : NO_TOTALS;
    return {
      status,
      reason: reason || null,
      message: message || null,
      costUsd: childrenUnpriced ? null : withChildren(costUsd, childrenUsd),
      output: JSON.parse(outputs[index] ?? 'null'),
    };
  });
}
