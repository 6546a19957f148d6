-- A run's record, the hash `run:<id>`. `run-fields.ts` says what each of its fields means.
local fields = require('shared/run-fields')

local runs = {}

-- Gives a table with the fields that most scripts need, or nil if there is no such run.
function runs.load(id)
  local run = { id = id, key = key('run', id) }
  local values = redis.call('HMGET', run.key, unpack(fields.loaded))
  if not values[1] then return nil end
  for i, name in ipairs(fields.loaded) do run[name] = values[i] or nil end
  for _, name in ipairs(fields.counted) do run[name] = tonumber(run[name]) or 0 end
  run.reason = run.reason or ''
  return run
end

-- Gives the run only while that claim holds it. Whatever a worker writes for a step is fenced in this way.
function runs.loadClaimed(id, claim)
  local run = runs.load(id)
  return run and run.owner == claim and run
end

-- As `loadClaimed`, but only if the model's reply is saved too. A fail-over may have lost it.
function runs.loadOpen(id, claim)
  local run = runs.loadClaimed(id, claim)
  return run and run.open and run
end

function runs.set(run, name, value)
  run[name] = value
  redis.call('HSET', run.key, name, value)
end

function runs.clear(run, ...)
  for _, name in ipairs({ ... }) do run[name] = nil end
  redis.call('HDEL', run.key, ...)
end

function runs.hasEnded(run)
  return run.status ~= 'queued' and run.status ~= 'running' and run.status ~= 'waiting'
end

function runs.awaitsBatch(run)
  return run.backlog and (get(run.key, 'request') or '') ~= ''
end

function runs.needsPerson(run)
  return run.status == 'waiting' and fields.needsPerson[run.reason]
end

-- The time in microseconds, but never the same twice, so that it can order things and serve as a cursor.
function runs.stamp()
  local value = math.max(now() * 1000, (tonumber(redis.call('GET', key('clock'))) or 0) + 1)
  redis.call('SET', key('clock'), value)
  return value
end

-- Adds the run to the lists and counts of its present status (1), or takes it out of them (-1).
function runs.index(run, change)
  local state = run.status .. '|' .. run.reason
  for _, agent in ipairs({ run.agent, '*' }) do
    local list = agent .. '|' .. state
    if change > 0 then redis.call('ZADD', key('runs', list), run.order, run.id)
    else redis.call('ZREM', key('runs', list), run.id) end
    if redis.call('HINCRBY', key('counts'), list, change) == 0 then redis.call('HDEL', key('counts'), list) end
  end
  if run.backlog then redis.call('HINCRBY', key('backlog', run.backlog), 'runs|' .. state, change) end
end

return runs
