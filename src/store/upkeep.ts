/** Who does a chore, and the chores that keep jobs moving. Each call does a bounded amount of work. */
import { script } from './lua/script.ts';
import type { Store } from './store.ts';

const LEASE = script(
  'always',
  /* lua */ `
  local key, holder = P .. 'lease:' .. ARGV[1], redis.call('GET', P .. 'lease:' .. ARGV[1])
  if holder and holder ~= ARGV[2] then return 0 end
  if ARGV[3] then redis.call('SET', key, ARGV[2], 'PX', ARGV[3]) else redis.call('DEL', key) end
  return 1`,
);

/** Takes or renews the right to do a chore, so that one worker does it at a time. */
export async function takeLease(store: Store, chore: string, workerId: string, forMs: number): Promise<boolean> {
  return (await store.run(LEASE, chore, workerId, forMs)) === 1;
}

export async function releaseLease(store: Store, chore: string, workerId: string): Promise<void> {
  await store.run(LEASE, chore, workerId);
}

const CHECK_JOBS = script(
  'always',
  /* lua */ `
  local set, ageMs, most = unpack(ARGV)
  local ids = redis.call('ZRANGE', P .. set, '-inf', now() - ageMs, 'BYSCORE', 'LIMIT', 0, most)
  local lost = 0
  for _, id in ipairs(ids) do
    local run = load(id)
    redis.call('ZREM', P .. set, id)
    if run and run.job then
      local isThere = redis.call('EXISTS', jobKey(run)) == 1
      if not isThere then lost = lost + 1 end
      -- BullMQ times a delay by the clocks of the workers, any of which may be wrong.
      if not isThere or (run.due <= now() and withdrawDelayedJob(run)) then requestJob(run) end
      if run.due > now() then checkJobAt(run, run.due) else redis.call('ZADD', P .. 'confirmed', now(), id) end
    end
  end
  return { #ids, lost }`,
);

export const JOBS_A_CHECK = 500;

/**
 * Adds the missing jobs of the runs in one set that were last looked at `ageMs` ago or more. `unconfirmed` catches
 * a job that is overdue; `confirmed` is a slow audit, for jobs that someone has deleted.
 */
export async function restoreJobs(
  store: Store,
  set: 'unconfirmed' | 'confirmed',
  ageMs: number,
): Promise<{ checked: number; restored: number }> {
  const [checked, restored] = await store.run<[number, number]>(CHECK_JOBS, set, ageMs, JOBS_A_CHECK);
  return { checked, restored };
}

// A worker sleeps until its queue has a marker. A delayed job's score is its time, shifted by 12 bits.
const NUDGE = script(
  'always',
  /* lua */ `
  local busy = {}
  for i = 2, #ARGV do
    local queue = ARGV[1] .. ARGV[i] .. ':'
    if redis.call('EXISTS', queue .. 'wait', queue .. 'prioritized', queue .. 'delayed', queue .. 'active') > 0 then
      local due = redis.call('EXISTS', queue .. 'wait', queue .. 'prioritized') + redis.call('ZCOUNT', queue .. 'delayed', 0, now() * 4096)
      if due > 0 then redis.call('ZADD', queue .. 'marker', 0, '0') end
      if redis.call('EXISTS', queue .. 'active') == 1 then busy[#busy + 1] = ARGV[i] end
    end
  end
  return busy`,
);

/** Wakes a worker for each of these agents that has a job due, and gives those that have a job under way. */
export function nudgeQueues(store: Store, agents: string[]): Promise<string[]> {
  return store.run(NUDGE, store.queuePrefix, ...agents);
}

/** BullMQ wakes no idle worker for a job that goes back with a priority, which would then sit for up to 5 s. */
export async function wakeWorker(store: Store, agent: string): Promise<void> {
  await store.redis.zadd(store.queue(agent).toKey('marker'), 0, '0').catch(() => {});
}
