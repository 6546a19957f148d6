-- Limits how many runs of a group are under way at once. A run moves through three of the group's keys: `line` while
-- it waits its turn with no job, `fed` once it is admitted and has a job, and `begun` from its first claim on.
local jobs = require('lib/jobs')
local runs = require('lib/runs')

local groups = {}

local MOST_LET_IN_AT_ONCE = 200
-- A run that waits for one of these may do so for days, so it is `resting`, and does not count as busy.
local LONG_WAITS = { approval = true, outcome_unknown = true, sleep = true }

function groups.of(run)
  return run.agent .. '|' .. run.group
end

-- A delayed run's member of the set `later`. The stamp comes first, to order the runs that are due at one time.
function groups.laterMember(run)
  return string.format('%d ', run.order) .. run.id
end

-- Gives jobs to as many of a group's runs as there is room for, or takes them back if its limit has been lowered.
function groups.balance(group)
  local agent, line, admitted = string.match(group, '^[^|]+'), key('line', group), key('fed', group)
  local limit = tonumber(redis.call('HGET', key('group-limits'), agent))
  local underWay = redis.call('ZCARD', admitted) + redis.call('SCARD', key('begun', group))
  local busy = underWay - redis.call('SCARD', key('resting', group))
  -- With no limit, a group gets a window of busy runs, so that it cannot fill the queue. Until a worker has served the
  -- agent its limit is unknown, and the window is one run.
  local room = limit and limit - underWay or (tonumber(redis.call('HGET', key('group-windows'), agent)) or 1) - busy

  if room > 0 then
    local first = redis.call('ZPOPMIN', line, math.min(room, MOST_LET_IN_AT_ONCE))
    for i = 1, #first, 2 do
      redis.call('ZADD', admitted, first[i + 1], first[i])
      -- An idle group's first run queues as any new goal does, ahead of the further runs of busy groups.
      jobs.assign(runs.load(first[i]), busy == 0 and i == 1 and jobs.NEW_GOAL or jobs.BEHIND_NEW_GOALS)
    end
    if #first == 2 * MOST_LET_IN_AT_ONCE then redis.call('SADD', key('unbalanced'), group) end
  elseif room < 0 and limit then
    local last = redis.call('ZPOPMAX', admitted, -room)
    for i = 1, #last, 2 do
      redis.call('ZADD', line, last[i + 1], last[i])
      jobs.drop(runs.load(last[i]))
    end
  end
  redis.call(exists(line) and 'SADD' or 'SREM', key('lines', agent), group)
end

-- Gives a queued run its job or, if it has a group and no place in it yet, puts it at the back of the line.
function groups.join(run, priority)
  if not run.group or redis.call('SISMEMBER', key('begun', groups.of(run)), run.id) == 1 then
    return jobs.assign(run, priority)
  end
  jobs.drop(run)
  redis.call('ZADD', key('line', groups.of(run)), runs.stamp(), run.id)
  groups.balance(groups.of(run))
end

local function hasLiveDescendant(id)
  if exists(key('working', id)) then return true end
  for _, child in ipairs(redis.call('LRANGE', key('children', id), 0, -1)) do
    if hasLiveDescendant(child) then return true end
  end
end

-- Updates the group after a change of status. A run keeps its place until its sub-agents have ended too.
function groups.track(run)
  local group, hasEnded = groups.of(run), runs.hasEnded(run)
  -- Not in format 1, whose workers would end the last sub-agent without freeing the place.
  local keepsPlace = hasEnded and hasLiveDescendant(run.id) and redis.call('GET', key('format')) ~= '1'
  local isResting = keepsPlace or LONG_WAITS[run.reason]
  redis.call(isResting and 'SADD' or 'SREM', key('resting', group), run.id)
  if run.status == 'running' then
    redis.call('ZREM', key('fed', group), run.id)
    redis.call('SADD', key('begun', group), run.id)
  elseif hasEnded then
    redis.call('ZREM', key('later', group), groups.laterMember(run))
    redis.call('ZREM', key('line', group), run.id)
    redis.call('ZREM', key('fed', group), run.id)
    if not keepsPlace then redis.call('SREM', key('begun', group), run.id) end
  end
  if isResting or hasEnded then groups.balance(group) end
end

return groups
