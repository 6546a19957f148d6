-- BullMQ's keys, as far as our scripts touch them. Tests check each use against BullMQ's public API.
local PREFIX = 'bull:' .. string.sub(key(''), 1, -2)
local DELAY_WIDTH = 4096

local queues = { goals = PREFIX .. '-goals:', PRIORITY_WIDTH = 2 ^ 32 }

function queues.steps(agent)
  return PREFIX .. '-steps-' .. agent .. ':'
end

function queues.has(agent, job)
  return exists(queues.steps(agent) .. job)
end

-- The token of the worker that holds the job, if a live one does.
function queues.lockOf(agent, job)
  return redis.call('GET', queues.steps(agent) .. job .. ':lock')
end

-- A worker sleeps until its queue has a marker.
function queues.wakeWorker(queue)
  redis.call('ZADD', queue .. 'marker', 0, '0')
end

-- A delayed job's score is its time, with low bits that keep the jobs of one millisecond in order.
local function delay(queue, job, due)
  local delayed, first, last = queue .. 'delayed', due * DELAY_WIDTH, (due + 1) * DELAY_WIDTH - 1
  local latest = redis.call('ZRANGE', delayed, last, first, 'BYSCORE', 'REV', 'LIMIT', 0, 1, 'WITHSCORES')[2]
  redis.call('ZADD', delayed, latest and math.min(latest + 1, last) or first, job)
  local soonest = redis.call('ZRANGE', delayed, 0, 0, 'WITHSCORES')[2]
  redis.call('ZADD', queue .. 'marker', math.floor(soonest / DELAY_WIDTH), '1')
end

-- How many delayed jobs are due, but have not been moved on by a worker yet.
function queues.countDueDelayed(queue)
  return redis.call('ZCOUNT', queue .. 'delayed', 0, now() * DELAY_WIDTH)
end

-- Adds a step's job, unless it is there. Doing that here saves every step a trip, and times a delay by Redis's clock.
function queues.add(agent, job, data, priority, due)
  local queue = queues.steps(agent)
  if exists(queue .. job) then return end
  redis.call('HSET', queue .. job, 'name', 'step', 'data', cjson.encode(data), 'opts', '{}', 'timestamp', now(),
    'delay', math.max(due - now(), 0), 'priority', priority)
  if due > now() then return delay(queue, job, due) end
  if priority == 0 then
    redis.call('LPUSH', queue .. 'wait', job)
  else
    local place = redis.call('INCR', queue .. 'pc') % queues.PRIORITY_WIDTH
    redis.call('ZADD', queue .. 'prioritized', priority * queues.PRIORITY_WIDTH + place, job)
  end
  queues.wakeWorker(queue)
end

-- Deletes the job if BullMQ is still delaying it.
function queues.withdrawDelayed(agent, job)
  local queue = queues.steps(agent)
  if redis.call('ZREM', queue .. 'delayed', job) == 1 then redis.call('DEL', queue .. job) end
end

-- Ends the `rateLimit` with which a worker has closed an agent's queue.
function queues.reopen(agent)
  redis.call('DEL', queues.steps(agent) .. 'limiter')
end

return queues
