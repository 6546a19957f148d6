/**
 * The part of the machine that lets a group's runs in. A run of a group is in one of these, until it ends:
 *
 *   line:<agent>|<group>     zset  queued with no job, in order
 *   fed:<agent>|<group>      zset  queued with a job, under the same scores
 *   begun:<agent>|<group>    set   claimed at least once. `resting:` has those that may wait for days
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

-- Queues a run as a new goal. One of a group goes to the back of its line.
local function lineUp(run, priority)
  setStatus(run, 'queued')
  if not run.group then return nameJob(run, priority) end
  dropJob(run)
  redis.call('ZADD', P .. 'line:' .. groupOf(run), stamp(), run.id)
  balance(groupOf(run))
end

-- Whether a job that is due may go on. The group's limit may have been lowered since the job was named.
local function mayBegin(run)
  if run.reason == 'delayed' then
    if run.group then return lineUp(run) end
    setStatus(run, 'queued')
  end
  if not run.group or run.status ~= 'queued' then return true end
  balance(groupOf(run))
  return redis.call('HGET', run.key, 'job') == run.job
end

function trackInGroup(run)
  local group = groupOf(run)
  local rests = run.reason == 'approval' or run.reason == 'outcome_unknown' or run.reason == 'sleep'
  redis.call(rests and 'SADD' or 'SREM', P .. 'resting:' .. group, run.id)
  if run.status == 'running' then
    redis.call('ZREM', P .. 'fed:' .. group, run.id)
    redis.call('SADD', P .. 'begun:' .. group, run.id)
  elseif hasEnded(run) then
    redis.call('ZREM', P .. 'line:' .. group, run.id)
    redis.call('ZREM', P .. 'fed:' .. group, run.id)
    redis.call('SREM', P .. 'begun:' .. group, run.id)
  end
  if rests or hasEnded(run) then balance(group) end
end`;
