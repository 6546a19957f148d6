/** The sweeper's chores. Each call does a bounded amount of work, however large the fleet. */
import { DROP_LETTER } from './letters.ts';
import { script } from './script.ts';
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
  for _, id in ipairs(ids) do
    local run = load(id)
    redis.call('ZREM', P .. set, id)
    if run and run.job then
      local exists = redis.call('EXISTS', jobKey(run)) == 1
      if not exists then requestJob(run) end
      redis.call('ZADD', P .. (exists and 'confirmed' or 'unconfirmed'), now(), id)
    end
  end
  return { #ids, #jobs }`,
);

export const JOBS_A_CHECK = 500;

/**
 * Adds the missing jobs of the runs in one set that were last looked at `ageMs` ago or more. `unconfirmed` catches
 * a hand-over that was lost; `confirmed` is a slow audit, for jobs that someone has deleted.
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

/**
 * Lua: `delete(run, beforeEach)`, for a run that has ended. Retention, a purge and a backlog's removal all come here.
 * It gives false once the script has done its share, which may be part of a family; the next script goes on from there.
 */
export const DELETE_RUN = /* lua */ `${DROP_LETTER}
  local KEY_KEPT_MS, share = 90 * 24 * 3600 * 1000, 100
  local function delete(run, beforeEach)
    if share <= 0 then return false end
    local children = P .. 'children:' .. run.id
    while redis.call('EXISTS', children) == 1 do
      -- Without its children's records, a run that went on would repeat their writes.
      redis.call('HSET', run.key, 'deleting', 1)
      local child = load(redis.call('LINDEX', children, -1))
      -- Only under a parent that failed can one still be at work.
      if child and not hasEnded(child) then finish(child, 'cancelled', 'cancelled') end
      if child and not delete(child, beforeEach) then return false end
      redis.call('RPOP', children)
    end
    share = share - 1
    if beforeEach then beforeEach(run) end
    redis.call('UNLINK', P .. 'cap:children:' .. run.uid)
    local writes = redis.call('HGETALL', P .. 'writes:' .. run.id)
    for i = 1, #writes, 2 do
      local entry = P .. 'write:' .. writes[i]
      local uid, at = unpack(redis.call('HMGET', entry, 'uid', 'at'))
      if uid == run.uid and writes[i + 1] == '1' then
        -- A tool's own key must outlive the run, but nothing that the run said may.
        redis.call('HDEL', entry, 'run', 'call', 'input', 'outcome')
        redis.call('PEXPIREAT', entry, at + KEY_KEPT_MS)
      elseif uid == run.uid then
        redis.call('UNLINK', entry)
      end
    end
    for _, webhook in ipairs(redis.call('SMEMBERS', P .. 'webhooks:' .. run.id)) do
      dropLetter(webhook)
      redis.call('ZREM', P .. 'outbox', webhook)
      redis.call('UNLINK', P .. 'webhook:' .. webhook)
    end
    if run.parent then redis.call('SREM', P .. 'cancelling', run.id) end
    index(run, -1)
    redis.call('ZREM', P .. 'ended', run.id)
    if run.status == 'failed' then removeDeadLetter(run.id, run.agent, run.reason) end
    for _, kind in ipairs({ 'run:', 'journal:', 'step:', 'writes:', 'verdicts:', 'inbox:', 'webhooks:', 'working:', 'needy:' }) do redis.call('UNLINK', P .. kind .. run.id) end
    return true
  end`;

const EXPIRE = script(
  'always',
  /* lua */ `${DELETE_RUN}
  local ids = redis.call('ZRANGE', P .. 'ended', '-inf', now() - ARGV[1], 'BYSCORE', 'LIMIT', 0, share + 1)
  for _, id in ipairs(ids) do
    local run = load(id)
    if run and hasEnded(run) and not delete(run) then return 1 end
    redis.call('ZREM', P .. 'ended', id)
  end
  return 0`,
);

/** Deletes some of the runs that ended more than `retentionMs` ago, and says whether more are left. */
export async function expireRuns(store: Store, retentionMs: number): Promise<boolean> {
  return (await store.run(EXPIRE, retentionMs)) === 1;
}

// A run can use a prompt only if it was made while some worker had that prompt, so later runs need no look.
const FORGET_PROMPT = script(
  'always',
  /* lua */ `
  local MOST_RUNS = 1000
  local version, servedUntil = unpack(redis.call('ZRANGE', P .. 'prompts-served', '-inf', now() - ARGV[1], 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES'))
  if not version then return end

  local function mayBeUsed()
    local left = MOST_RUNS
    for _, group in ipairs(redis.call('HKEYS', P .. 'counts')) do
      if string.sub(group, 1, 2) == '*|' then
        for _, id in ipairs(redis.call('ZRANGE', P .. 'runs:' .. group, '-inf', servedUntil * 1000, 'BYSCORE', 'LIMIT', 0, left)) do
          local frozen = redis.call('HGET', P .. 'run:' .. id, 'frozen')
          left = left - 1
          if left == 0 or (frozen and cjson.decode(frozen).version == version) then return true end
        end
      end
    end
  end

  if mayBeUsed() then return redis.call('ZADD', P .. 'prompts-served', now(), version) end
  redis.call('HDEL', P .. 'prompts', version)
  redis.call('ZREM', P .. 'prompts-served', version)`,
);

/** Deletes one prompt that no worker has had for `retentionMs`. If a kept run may use it, it gets as long again. */
export async function expirePrompt(store: Store, retentionMs: number): Promise<void> {
  await store.run(FORGET_PROMPT, retentionMs);
}
