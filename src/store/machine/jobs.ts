/** The part of the machine that gives a run its one job. */
export const JOBS = /* lua */ `
local function queueOf(run)
  return 'bull:' .. string.sub(P, 1, -2) .. '-steps-' .. run.agent .. ':'
end

local function jobKey(run)
  return queueOf(run) .. run.job
end

local jobsRequested = 0

-- Adds the job that the run names, unless it is there. One that is due is written as \`Queue.add\` would write it, which
-- saves every step a trip; a test compares the two. A delayed one is left to the caller.
local function requestJob(run)
  if not run.job then return end
  jobsRequested = jobsRequested + 1
  local queue, priority, step = queueOf(run), tonumber(run.priority), run.open and run.steps or run.steps + 1
  if run.due > now() then
    delayed[#delayed + 1] = { run.agent, run.job, run.id, step, priority, run.due - now() }
  elseif redis.call('EXISTS', queue .. run.job) == 0 then
    redis.call('HSET', queue .. run.job, 'name', 'step', 'data', '{"run":' .. cjson.encode(run.id) .. ',"step":' .. step .. '}',
      'opts', '{}', 'timestamp', now(), 'delay', 0, 'priority', priority)
    if priority == 0 then redis.call('LPUSH', queue .. 'wait', run.job)
    else redis.call('ZADD', queue .. 'prioritized', priority * 2 ^ 32 + redis.call('INCR', queue .. 'pc') % 2 ^ 32, run.job) end
    redis.call('ZADD', queue .. 'marker', 0, '0')
  end
end

-- The turn rises at every hand-over: BullMQ silently drops a job whose id it has seen.
local function nameJob(run, priority, due)
  run.turn = run.turn + 1
  run.job, run.due = run.uid .. '-' .. run.turn, due or 0
  run.priority = (run.bulk or run.backlog) and priority + BEHIND_NEW_GOALS or priority
  redis.call('HSET', run.key, 'turn', run.turn, 'job', run.job, 'priority', run.priority, 'due', run.due)
  redis.call('ZADD', P .. 'unconfirmed', now(), run.id)
  requestJob(run)
end

local function dropJob(run)
  run.job = nil
  redis.call('HDEL', run.key, 'job', 'priority', 'due')
  redis.call('ZREM', P .. 'unconfirmed', run.id)
  redis.call('ZREM', P .. 'confirmed', run.id)
end`;
