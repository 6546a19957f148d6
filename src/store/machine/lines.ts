/**
 * The part of the machine that lets a group's runs in. A run of a group is in one of these, until it ends:
 *
 *   line:<agent>|<group>     zset  queued with no job, in order
 *   fed:<agent>|<group>      zset  queued with a job, under the same scores
 *   begun:<agent>|<group>    set   claimed at least once. `resting:` has those that may wait for days
 *   later:<agent>|<group>    zset  delayed, by when each is due; a member is the run's stamp, a space and its id
 *
 *   lines:<agent>            set   the `<agent>|<group>` that have a line
 *   unbalanced               set   those that the sweeper has to feed
 *   group-limits, group-windows    hash  by agent
 */
export const LINES = /* lua */ `
local function groupOf(run)
  return run.agent .. '|' .. run.group
end

-- Gives jobs to as many of a group's runs as there is room for, or takes them back if its limit has been lowered.
local function balance(group)
  local MOST_AT_ONCE = 200
  local agent, line, fed = string.match(group, '^[^|]+'), P .. 'line:' .. group, P .. 'fed:' .. group
  local limit = tonumber(redis.call('HGET', P .. 'group-limits', agent))
  local underWay = redis.call('ZCARD', fed) + redis.call('SCARD', P .. 'begun:' .. group)
  local busy = underWay - redis.call('SCARD', P .. 'resting:' .. group)
  -- Until a worker has served the agent, one is all that any limit is sure to allow.
  local room = limit and limit - underWay or (tonumber(redis.call('HGET', P .. 'group-windows', agent)) or 1) - busy

  if room > 0 then
    local first = redis.call('ZPOPMIN', line, math.min(room, MOST_AT_ONCE))
    for i = 1, #first, 2 do
      redis.call('ZADD', fed, first[i + 1], first[i])
      -- A group with nothing going on passes the windows of the busy ones.
      nameJob(load(first[i]), busy == 0 and i == 1 and NEW_GOAL or BEHIND_NEW_GOALS)
    end
    if #first == 2 * MOST_AT_ONCE then redis.call('SADD', P .. 'unbalanced', group) end
  elseif room < 0 and limit then
    local last = redis.call('ZPOPMAX', fed, -room)
    for i = 1, #last, 2 do
      redis.call('ZADD', line, last[i + 1], last[i])
      dropJob(load(last[i]))
    end
  end
  redis.call(redis.call('EXISTS', line) == 1 and 'SADD' or 'SREM', P .. 'lines:' .. agent, group)
end

-- Queues a run as a new goal. One of a group goes to the back of its line, unless its children have kept its place.
local function lineUp(run, priority)
  setStatus(run, 'queued')
  if not run.group or redis.call('SISMEMBER', P .. 'begun:' .. groupOf(run), run.id) == 1 then return nameJob(run, priority) end
  dropJob(run)
  redis.call('ZADD', P .. 'line:' .. groupOf(run), stamp(), run.id)
  balance(groupOf(run))
end

local function laterEntry(run)
  return P .. 'later:' .. groupOf(run), string.format('%d', run.order) .. ' ' .. run.id
end

local function joinLater(run)
  local later, member = laterEntry(run)
  redis.call('ZADD', later, run.due, member)
end

-- Workers take due jobs side by side, so the first to come lines up all the group's runs that are due, in order.
local function lineUpDue(run)
  local later, member = laterEntry(run)
  redis.call('ZADD', later, 'NX', run.due, member)
  for _, due in ipairs(redis.call('ZRANGE', later, '-inf', now(), 'BYSCORE', 'LIMIT', 0, 100)) do
    redis.call('ZREM', later, due)
    local other = load(string.match(due, ' (.*)'))
    if other and other.reason == 'delayed' and other.due <= now() then lineUp(other, NEW_GOAL) end
  end
  if redis.call('ZSCORE', later, member) then nameJob(run, NEW_GOAL, run.due) end
end

-- Whether a job that is due may go on. The group's limit may have been lowered since the job was named.
local function mayBegin(run)
  if run.reason == 'delayed' then
    if run.group then return lineUpDue(run) end
    setStatus(run, 'queued')
  end
  if not run.group or run.status ~= 'queued' then return true end
  balance(groupOf(run))
  return redis.call('HGET', run.key, 'job') == run.job
end

local function hasLiveDescendant(id)
  if redis.call('EXISTS', P .. 'working:' .. id) == 1 then return true end
  for _, child in ipairs(redis.call('LRANGE', P .. 'children:' .. id, 0, -1)) do
    if hasLiveDescendant(child) then return true end
  end
  return false
end

-- Sub-agents work in their parent's place, so a run that has ended keeps it until the last of them has ended too.
function trackInGroup(run)
  local group = groupOf(run)
  -- A worker of format 1 would end that last one without giving the place up.
  local keepsPlace = hasEnded(run) and hasLiveDescendant(run.id) and redis.call('GET', P .. 'format') ~= '1'
  local rests = keepsPlace or run.reason == 'approval' or run.reason == 'outcome_unknown' or run.reason == 'sleep'
  redis.call(rests and 'SADD' or 'SREM', P .. 'resting:' .. group, run.id)
  if run.status == 'running' then
    redis.call('ZREM', P .. 'fed:' .. group, run.id)
    redis.call('SADD', P .. 'begun:' .. group, run.id)
  elseif hasEnded(run) then
    redis.call('ZREM', laterEntry(run))
    redis.call('ZREM', P .. 'line:' .. group, run.id)
    redis.call('ZREM', P .. 'fed:' .. group, run.id)
    if not keepsPlace then redis.call('SREM', P .. 'begun:' .. group, run.id) end
  end
  if rests or hasEnded(run) then balance(group) end
end`;
