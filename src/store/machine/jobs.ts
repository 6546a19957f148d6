/** The part of the machine that gives a run its one job. */
export const JOBS = /* lua */ `
local function queueOf(run)
  return 'bull:' .. string.sub(P, 1, -2) .. '-steps-' .. run.agent .. ':'
end

local function jobKey(run)
  return queueOf(run) .. run.job
end

-- BullMQ scores a delayed job by its time, shifted by 12 bits that keep the jobs of one millisecond in order.
local function delayJob(queue, job, due)
  local first, last = due * 4096, due * 4096 + 4095
  local latest = redis.call('ZRANGE', queue .. 'delayed', last, first, 'BYSCORE', 'REV', 'LIMIT', 0, 1, 'WITHSCORES')[2]
  redis.call('ZADD', queue .. 'delayed', latest and math.min(latest + 1, last) or first, job)
  local soonest = redis.call('ZRANGE', queue .. 'delayed', 0, 0, 'WITHSCORES')[2]
  redis.call('ZADD', queue .. 'marker', math.floor(soonest / 4096), '1')
end

local jobsRequested = 0

-- Adds the job that the run names, unless it is there. It is written as \`Queue.add\` would write it, which saves
-- every step a trip, and times a delay by Redis's clock. A test compares the two.
local function requestJob(run)
  if not run.job then return end
  jobsRequested = jobsRequested + 1
  local queue, priority, step = queueOf(run), tonumber(run.priority), run.open and run.steps or run.steps + 1
  if redis.call('EXISTS', queue .. run.job) == 1 then return end
  redis.call('HSET', queue .. run.job, 'name', 'step', 'data', '{"run":' .. cjson.encode(run.id) .. ',"step":' .. step .. '}',
    'opts', '{}', 'timestamp', now(), 'delay', math.max(run.due - now(), 0), 'priority', priority)
  if run.due > now() then return delayJob(queue, run.job, run.due) end
  if priority == 0 then redis.call('LPUSH', queue .. 'wait', run.job)
  else redis.call('ZADD', queue .. 'prioritized', priority * 2 ^ 32 + redis.call('INCR', queue .. 'pc') % 2 ^ 32, run.job) end
  redis.call('ZADD', queue .. 'marker', 0, '0')
end

-- Deletes the run's job if BullMQ is still delaying it, and says whether it did.
local function withdrawDelayedJob(run)
  if redis.call('ZREM', queueOf(run) .. 'delayed', run.job) == 0 then return false end
  redis.call('DEL', jobKey(run))
  return true
end

-- Asks the sweeper to make sure, shortly after that time, that the job is there and is no longer delayed.
local function checkJobAt(run, time)
  redis.call('ZADD', P .. 'unconfirmed', time, run.id)
end

-- The turn rises at every hand-over: BullMQ silently drops a job whose id it has seen.
local function nameJob(run, priority, due)
  if run.job and run.due > 0 then withdrawDelayedJob(run) end
  run.turn = run.turn + 1
  run.job, run.due = run.uid .. '-' .. run.turn, due or 0
  run.priority = (run.bulk or run.backlog) and priority + BEHIND_NEW_GOALS or priority
  redis.call('HSET', run.key, 'turn', run.turn, 'job', run.job, 'priority', run.priority, 'due', run.due)
  checkJobAt(run, due or now())
  requestJob(run)
end

local function dropJob(run)
  if run.job and run.due > 0 then withdrawDelayedJob(run) end
  run.job = nil
  redis.call('HDEL', run.key, 'job', 'priority', 'due')
  redis.call('ZREM', P .. 'unconfirmed', run.id)
  redis.call('ZREM', P .. 'confirmed', run.id)
end`;
