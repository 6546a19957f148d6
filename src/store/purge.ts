import { setTimeout as sleep } from 'node:timers/promises';
import { script } from './lua/script.ts';
import { DELETE_RUN } from './runs/deleting.ts';
import type { Store } from './store.ts';

const PURGE = script(
  'always',
  /* lua */ `${DELETE_RUN}
  local id, operation, queuePrefix = unpack(ARGV)
  if isResent(operation) then return { 'purged' } end
  local run = load(id)
  if not run then return { 'not_found' } end
  if run.parent then return { 'child' } end
  if not hasEnded(run) then return { 'live' } end
  -- A run that is cancelled forgets which request is its own.
  if run.backlog and run.status == 'cancelled' and redis.call('EXISTS', P .. 'requests:' .. run.backlog) == 1 then return { 'pooled' } end

  -- The row keeps its place, its ending and its cost, so that the backlog adds up and never runs it again.
  local function blankRow()
    local backlog, row = P .. 'backlog:' .. run.backlog, string.match(id, '/(.*)')
    local totals, message, childrenUsd, childrenUnpriced =
      unpack(redis.call('HMGET', run.key, 'totals', 'message', 'childrenUsd', 'childrenUnpriced'))
    redis.call('HSET', P .. 'purged:' .. run.backlog, row, cjson.encode({ run.status, run.reason, totals, childrenUsd, childrenUnpriced }))
    redis.call('HSET', P .. 'rows:' .. run.backlog, row, '[]')
    redis.call('LREM', P .. 'unfed:' .. run.backlog, 0, row)
    redis.call('SREM', P .. 'parked:backlog:' .. run.backlog, id)
    redis.call('HINCRBY', backlog, 'runs|' .. run.status .. '|' .. run.reason, 1) -- which delete() takes off

    -- A backlog that has paused itself quotes its last failure.
    local said = redis.call('HGET', backlog, 'message')
    if said and message ~= '' and string.sub(said, -#message) == message then
      redis.call('HSET', backlog, 'message', string.sub(said, 1, #said - #message) .. 'purged.')
    end
  end

  local kept = {}
  local isGone = delete(run, function(member)
    for turn = 1, member.turn do
      local job = member.uid .. '-' .. turn
      if redis.call('EXISTS', queuePrefix .. member.agent .. ':' .. job) == 1 then kept[#kept + 1] = { member.agent, job } end
    end
    if member == run and run.backlog then blankRow() end
  end)
  if isGone then remember(operation) end
  return { isGone and 'purged' or 'begun', kept }`,
);

export type Purged = 'purged' | 'not_found' | 'live' | 'pooled' | 'child';

/** Deletes an ended run as retention would, and also its backlog's cells and the jobs that hold its id. */
export async function purgeRun(store: Store, id: string): Promise<Purged> {
  type Answer = [Purged | 'begun', jobs?: [agent: string, jobId: string][]];
  const operation = crypto.randomUUID();
  for (let begun = false; ; begun = true) {
    const [outcome, jobs = []] = await store.run<Answer>(PURGE, id, operation, store.queuePrefix);
    await Promise.all(jobs.map(([agent, jobId]) => removeJob(store, agent, jobId)));
    if (begun && outcome === 'not_found') return 'purged'; // retention has finished it
    if (outcome !== 'begun') return outcome;
  }
}

const LOCKED_TRIES = 40;

/** The job that ended a run stays locked for a moment longer. */
async function removeJob(store: Store, agent: string, jobId: string): Promise<void> {
  for (let tries = 0; tries < LOCKED_TRIES; tries += 1) {
    if (await store.send(() => store.queue(agent).remove(jobId))) return;
    await sleep(50);
  }
}
