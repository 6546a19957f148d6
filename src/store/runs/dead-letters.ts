import type { DeadLetter, Status } from '../../run/run.ts';
import { script } from '../lua/script.ts';
import { isReference, readText } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';
import { previewOfGoal } from './previews.ts';
import { timeOfStamp } from './reading.ts';
import { DROP_LETTER, parsePayload } from './rejected-goals.ts';

export interface DeadLetterFilter {
  agent?: string;
  reason?: string;
}

export interface Stamped extends DeadLetter {
  stamp: number;
}

export interface DeadLetterGroup {
  agent: string;
  reason: string;
  count: number;
  firstSeen: string;
  lastSeen: string;
  /** The latest, without its payload. */
  sample: DeadLetter;
}

type Text = string | null;
type Row = [
  id: string,
  stamp: number,
  kind: DeadLetter['kind'],
  agent: string,
  reason: string,
  message: string,
  preview?: Text,
  payload?: Text,
];

const LISTED_PAYLOAD_BYTES = 16 * 1024;

const LETTER = /* lua */ `
  local function letter(id, stamp, payloadBytes)
    local key = P .. 'letter:' .. id
    local v = redis.call('HMGET', key, 'kind', 'agent', 'reason', 'message', 'preview')
    if not v[1] then return { id, tonumber(stamp), 'run', unpack(redis.call('HMGET', P .. 'run:' .. id, 'agent', 'reason', 'message')) } end
    v[6] = redis.call('HSTRLEN', key, 'payload') <= payloadBytes and redis.call('HGET', key, 'payload')
    return { id, tonumber(stamp), unpack(v) }
  end`;

const RANGE = script(
  'read',
  /* lua */ `${LETTER}
  local page, rows = redis.call('ZRANGE', P .. 'dead:' .. ARGV[1], unpack(ARGV, 2)), {}
  for i = 1, #page, 2 do rows[#rows + 1] = letter(page[i], page[i + 1], ${LISTED_PAYLOAD_BYTES}) end
  return rows`,
);

async function range(
  store: Store,
  { agent = '*', reason = '*' }: DeadLetterFilter,
  ...bounds: (string | number)[]
): Promise<Stamped[]> {
  return (await store.run<Row[]>(RANGE, `${agent}|${reason}`, ...bounds, 'WITHSCORES')).map(toLetter);
}

export function newestDeadLetters(
  store: Store,
  filter: DeadLetterFilter,
  limit: number,
  before?: string | null,
  offset = 0,
): Promise<Stamped[]> {
  if (!before) return range(store, filter, offset, offset + limit - 1, 'REV');
  return range(store, filter, `(${before}`, '-inf', 'BYSCORE', 'REV', 'LIMIT', offset, limit);
}

export function oldestDeadLetters(
  store: Store,
  filter: DeadLetterFilter,
  limit: number,
  after: number,
  upTo: number,
): Promise<Stamped[]> {
  return range(store, filter, `(${after}`, upTo, 'BYSCORE', 'LIMIT', 0, limit);
}

const FIND = script(
  'read',
  /* lua */ `${LETTER}
  local stamp = redis.call('ZSCORE', P .. 'dead:*|*', ARGV[1])
  return stamp and letter(ARGV[1], stamp, ARGV[2] == '1' and math.huge or -1)`,
);

export async function findDeadLetter(
  store: Store,
  id: string,
  { withPayload = false } = {},
): Promise<Stamped | undefined> {
  const row = await store.run<Row | null>(FIND, id, withPayload ? 1 : 0);
  if (!row) return undefined;
  const [letter, payload] = [toLetter(row), row[7]];
  if (payload && isReference(payload)) letter.payload = parsePayload(await readText(store, payload));
  return letter;
}

const GROUPS = script(
  'read',
  /* lua */ `${LETTER}
  local rows = {}
  for _, group in ipairs(redis.call('SMEMBERS', P .. 'dead-groups')) do
    local key = P .. 'dead:' .. group
    local first, last = redis.call('ZRANGE', key, 0, 0, 'WITHSCORES'), redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')
    rows[#rows + 1] = { redis.call('ZCARD', key), first[2], letter(last[1], last[2], -1) }
  end
  return rows`,
);

/** Largest first. */
export async function groupDeadLetters(store: Store): Promise<DeadLetterGroup[]> {
  const rows = await store.run<[number, string, Row][]>(GROUPS);
  const groups = rows.map(([count, first, row]) => {
    const { stamp: _stamp, ...sample } = toLetter(row);
    return {
      agent: sample.agent,
      reason: sample.reason,
      count,
      firstSeen: timeOfStamp(first),
      lastSeen: sample.failedAt,
      sample,
    };
  });
  return groups.sort((a, b) => b.count - a.count || Date.parse(b.lastSeen) - Date.parse(a.lastSeen));
}

function toLetter([id, stamp, kind, agent, reason, message, preview, payload]: Row): Stamped {
  const letter: Stamped = { id, kind, agent, reason, message, failedAt: timeOfStamp(stamp), stamp };
  // Format 1 stored previews of goals that show unknown fields, so what is stored is never shown as it is.
  if (preview != null) letter.preview = kind === 'goal' ? previewOfGoal(preview) : preview;
  if (payload != null && !isReference(payload)) letter.payload = parsePayload(payload);
  return letter;
}

const REDRIVE = script(
  'write',
  /* lua */ `
  local id, operation, restart, bulk, maxUsd = unpack(ARGV)
  local run = load(id)
  if not run then return 'not_found' end
  if isResent(operation) then return 'redriven' end
  if run.status ~= 'failed' then return run.status end
  if run.parent then return 'child' end
  if redis.call('HEXISTS', run.key, 'deleting') == 1 then return 'deleting' end

  remember(operation)
  if maxUsd ~= '' then redis.call('HSET', run.key, 'redrivenUsd', maxUsd) end
  if restart == '1' then
    redis.call('HSET', run.key, 'restart', 1)
    abandon(run)
  end
  if bulk == '1' then
    run.bulk = true
    redis.call('HSET', run.key, 'bulk', 1)
  end
  reopen(run)
  return 'redriven'`,
);

export interface Redrive {
  restart?: boolean;
  maxUsd?: number;
  /** Goes behind new goals. */
  bulk?: boolean;
}

/** Gives the run's status if that is not `failed`. */
export function redriveRun(
  store: Store,
  id: string,
  { restart, bulk, maxUsd }: Redrive,
): Promise<'redriven' | 'not_found' | 'child' | 'deleting' | Status> {
  return store.run(REDRIVE, id, crypto.randomUUID(), restart ? 1 : 0, bulk ? 1 : 0, maxUsd ?? '');
}

// A failed run stays, as any ended run does, so that its id still stands for it.
const REMOVE = script(
  'always',
  /* lua */ `${DROP_LETTER}
  local about = redis.call('HGET', P .. 'letter:' .. ARGV[1], 'run')
  if about then redis.call('SREM', P .. 'webhooks:' .. about, ARGV[1]) end
  if dropLetter(ARGV[1]) then return 1 end

  local run = load(ARGV[1])
  if not run or not removeDeadLetter(run.id, run.agent, run.reason) then return 0 end
  cancelChildren(run, 'Its parent has ended.')
  if not run.backlog then redis.call('ZADD', P .. 'ended', now(), run.id) end
  return 1`,
);

export async function removeDeadLetter(store: Store, id: string): Promise<boolean> {
  return (await store.run(REMOVE, id)) === 1;
}
