/**
 * The goals queue, as the intake sees it. BullMQ moves jobs to its `active` list in the order in which they were sent,
 * and none ever goes back, so that list is a log. Whoever takes goals in begins at its oldest job, which keeps the order
 * even if two do so at once, or if one dies. The lease in the key `intake` only saves them from doing the work twice.
 */
import { LIMITS, MOST_GOAL_JSON_BYTES } from '../../base/limits.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

/** Every intake locks jobs with this one token, so that whichever is first can finish them. */
export const INTAKE_TOKEN = 'intake';
export const JOB_LOCK_MS = 60_000;

const MOST_JOBS = 200;
/** The data that an intake reads at once. A job with more than this is read alone. */
const MOST_BYTES = 2 ** 20;

const prefixOf = (store: Store): string => `bull:${store.goalsQueueName}:`;

// An active job counts: its worker may have died, or be waiting for a full Redis.
const COUNT = script(
  'read',
  /* lua */ `
  local count = 0
  for _, list in ipairs({ 'wait', 'paused', 'active' }) do count = count + redis.call('LLEN', ARGV[1] .. list) end
  for _, set in ipairs({ 'prioritized', 'delayed' }) do count = count + redis.call('ZCARD', ARGV[1] .. set) end
  -- Each scheduler keeps the job of its next tick there.
  return math.max(count - redis.call('ZCARD', ARGV[1] .. 'repeat'), 0)`,
);

export function countUnclaimedGoals(store: Store): Promise<number> {
  return store.run(COUNT, prefixOf(store));
}

const LOOK_AHEAD = script(
  'always',
  /* lua */ `
  local Q = ARGV[1]
  if redis.call('HEXISTS', Q .. 'meta', 'paused') == 1 then return 1 end
  local waiting = redis.call('LRANGE', Q .. 'wait', -${MOST_JOBS}, -1)
  local ids = #waiting > 0 and {} or redis.call('ZRANGE', Q .. 'prioritized', 0, ${MOST_JOBS - 1})
  for i = #waiting, 1, -1 do ids[#ids + 1] = waiting[i] end

  local count, bytes = 0, 0
  for _, id in ipairs(ids) do
    bytes = bytes + redis.call('HSTRLEN', Q .. id, 'data')
    if bytes > ${MOST_BYTES} then break end
    count = count + 1
  end
  if count > 0 or #ids == 0 then return math.max(count, 1) end

  if #waiting > 0 then redis.call('RPOP', Q .. 'wait') else redis.call('ZREM', Q .. 'prioritized', ids[1]) end
  redis.call('LPUSH', Q .. 'active', ids[1])
  redis.call('ZADD', Q .. 'marker', 0, '0')
  return 0`,
);

/**
 * How many jobs BullMQ may make active now. It sends back all the data of each, whatever its size, so a large job that is
 * next is made active here instead, and the answer is 0.
 */
export function lookAhead(store: Store): Promise<number> {
  return store.run(LOOK_AHEAD, prefixOf(store));
}

export interface ActiveGoal {
  id: string;
  timestamp: number;
  /** How often an intake has begun on it, this time included, without being excused by `excuseGoals`. */
  tries: number;
  /** It comes from a job scheduler. */
  repeats: boolean;
  bytes: number;
  /** The job's data as the producer wrote it, unless that is large. */
  payload: string | null;
}

// A job that has been tried before goes alone, so that if the intake dies again, no other is suspected.
const TAKE = script(
  'always',
  /* lua */ `
  local Q, intake, leaseMs, suspectLeaseMs = unpack(ARGV)
  if (redis.call('GET', P .. 'intake') or intake) ~= intake then return 'busy' end
  local ids, jobs, total = redis.call('LRANGE', Q .. 'active', -${MOST_JOBS}, -1), {}, 0
  for i = #ids, 1, -1 do
    local key = Q .. ids[i]
    if redis.call('EXISTS', key) == 0 then
      redis.call('LREM', Q .. 'active', -1, ids[i])
    else
      local timestamp, scheduler, tried = unpack(redis.call('HMGET', key, 'timestamp', 'rjk', 'intakeTries'))
      local tries, bytes = (tonumber(tried) or 0) + 1, redis.call('HSTRLEN', key, 'data')
      total = total + bytes
      if #jobs > 0 and (tries > 1 or total > ${MOST_BYTES}) then break end
      redis.call('HSET', key, 'intakeTries', tries)
      redis.call('SET', key .. ':lock', '${INTAKE_TOKEN}', 'PX', ${JOB_LOCK_MS})
      local data = bytes <= ${MOST_BYTES} and (redis.call('HGET', key, 'data') or '')
      jobs[#jobs + 1] = { ids[i], timestamp or '', tries, scheduler and 1 or 0, bytes, data }
      if tries > 1 then leaseMs = suspectLeaseMs break end
    end
  end
  if #jobs > 0 then redis.call('SET', P .. 'intake', intake, 'PX', leaseMs) else redis.call('DEL', P .. 'intake') end
  return jobs`,
);

export interface IntakeLease {
  intake: string;
  forMs: number;
  /** Longer, so that an intake that is only slow is not taken for one that the goal has killed. */
  forSuspectMs: number;
}

type Row = [id: string, timestamp: string, tries: number, repeats: 0 | 1, bytes: number, payload: string | null];

/** The oldest active jobs, in order; or `busy` while another intake has the lease. With no job, the lease is let go. */
export async function takeActiveGoals(store: Store, lease: IntakeLease): Promise<ActiveGoal[] | 'busy'> {
  const rows = await store.run<Row[] | 'busy'>(TAKE, prefixOf(store), lease.intake, lease.forMs, lease.forSuspectMs);
  if (rows === 'busy') return rows;
  return rows.map(([id, timestamp, tries, repeats, bytes, payload]) => ({
    id,
    timestamp: Number.parseInt(timestamp, 10),
    tries,
    repeats: repeats === 1,
    bytes,
    payload,
  }));
}

const READ_START = script(
  'read',
  /* lua */ `return string.sub(redis.call('HGET', ARGV[1], 'data') or '', 1, ${LIMITS.storedResultBytes})`,
);

/** A job's data, outside the heap; of one that is past the limit, what a dead letter keeps. Null if the job has gone. */
export async function readPayload(store: Store, { id, bytes }: ActiveGoal): Promise<Buffer | null> {
  const key = prefixOf(store) + id;
  if (bytes <= MOST_GOAL_JSON_BYTES) return store.send((redis) => redis.hgetBuffer(key, 'data'));
  const start = await store.run<string>(READ_START, key);
  return start === '' ? null : Buffer.from(start);
}

const EXCUSE = script(
  'always',
  /* lua */ `
  for i = 2, #ARGV do redis.call('HDEL', ARGV[1] .. ARGV[i], 'intakeTries') end`,
);

/** The intake has lived through these jobs, and they must wait through no fault of their own. */
export async function excuseGoals(store: Store, ids: string[]): Promise<void> {
  await store.run(EXCUSE, prefixOf(store), ...ids);
}

const RENEW = script(
  'always',
  /* lua */ `if redis.call('GET', P .. 'intake') == ARGV[1] then redis.call('PEXPIRE', P .. 'intake', ARGV[2], 'GT') end`,
);

export async function renewIntakeLease(store: Store, { intake, forMs }: IntakeLease): Promise<void> {
  await store.run(RENEW, intake, forMs);
}

const LEAVE = script(
  'always',
  /* lua */ `
  if redis.call('GET', P .. 'intake') == ARGV[2] then redis.call('DEL', P .. 'intake') end
  if redis.call('EXISTS', ARGV[1] .. 'active') == 1 then redis.call('ZADD', ARGV[1] .. 'marker', 0, '0') end`,
);

/** Lets the lease go, and wakes another intake if any job is left active. */
export async function leaveIntake(store: Store, { intake }: IntakeLease): Promise<void> {
  await store.run(LEAVE, prefixOf(store), intake);
}
