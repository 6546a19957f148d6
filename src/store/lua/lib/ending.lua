-- How a run ends, with all that follows for its family, and how it is opened again.
local activity = require('lib/activity')
local backlogs = require('lib/backlogs')
local caps = require('lib/caps')
local deadLetters = require('lib/dead-letters')
local fields = require('shared/run-fields')
local groups = require('lib/groups')
local jobs = require('lib/jobs')
local machine = require('lib/machine')
local queues = require('bullmq/queues')
local runs = require('lib/runs')
local waiting = require('lib/waiting')

-- One script ends only so many children, so that a large family never holds Redis up.
local ending = { childrenLeft = 50 }

-- Asks the worker that holds this run to stop. Gives false if no live worker does, so the caller can end the run.
function ending.interrupt(run, message)
  if not run.owner or not queues.lockOf(run.agent, run.job) then return false end
  redis.call('HSETNX', run.key, 'cancel', message)
  redis.call('PUBLISH', key('cancels'), run.owner)
  return true
end

-- Cancels the run's live children. Past this script's quota a child is only marked, so that no claim lets it go on,
-- and `runs/end-cancelled.lua` ends it.
function ending.cancelChildren(run, why)
  for _, id in ipairs(redis.call('SMEMBERS', key('working', run.id))) do
    local child = runs.load(id)
    if ending.interrupt(child, why) then
      ending.cancelChildren(child, 'Its parent was cancelled.')
    elseif ending.childrenLeft > 0 then
      ending.childrenLeft = ending.childrenLeft - 1
      ending.finish(child, 'cancelled', 'cancelled', why)
    elseif not child.cancel then
      runs.set(child, 'cancel', why)
      redis.call('SADD', key('cancelling'), id)
      ending.cancelChildren(child, 'Its parent was cancelled.')
    end
  end
end

-- A child's cost goes to every run above it, and the last child to end wakes its parent.
function ending.reportToParent(run)
  local totals, reportedUsd = get(run.key, 'totals', 'reportedUsd')
  local cost = totals and cjson.decode(totals).costUsd
  local usd = tonumber(cost) or 0
  runs.set(run, 'reportedUsd', usd)
  local above, top = run.parent, nil
  while above do
    redis.call('HINCRBYFLOAT', key('run', above), 'childrenUsd', usd - (reportedUsd or 0))
    if cost == cjson.null then redis.call('HSET', key('run', above), 'childrenUnpriced', 1) end
    top, above = above, redis.call('HGET', key('run', above), 'parent')
  end
  redis.call('SREM', key('working', run.parent), run.id)
  local parent = not exists(key('working', run.parent)) and runs.load(run.parent)
  if parent and not runs.hasEnded(parent) then waiting.wake(parent) end
  local root = runs.load(top)
  if root and root.group and runs.hasEnded(root) then groups.track(root) end
end

function ending.finish(run, status, reason, message, detail)
  for _, field in ipairs(run.open and redis.call('HKEYS', key('step', run.id)) or {}) do
    local call = string.match(field, '^intent:(.*)')
    if call then message = (message or '') .. ' The call ' .. call .. ' had begun, and may have happened.' end
  end
  jobs.drop(run)
  -- An owner that is still set has not committed, and may have been asking the model.
  if run.owner and not run.open then redis.call('HINCRBY', run.key, 'lost', 1) end
  if run.owner then caps.loseReservation(run) end
  if run.backlog then caps.chargeAbandonedRequest(run) end
  runs.clear(run, unpack(fields.untilItEnds))
  if get(run.key, 'inbox') == 'after_end' then runs.clear(run, 'inbox') end
  redis.call('DEL', key('pending', run.id))
  machine.apply(run, 'finish', { status = status, reason = reason, message = message, detail = detail })

  redis.call('HINCRBY', key('meters'), 'outcomes|' .. run.agent .. '|' .. status .. '|' .. reason, 1)
  activity.add('ended', 1)
  if status == 'failed' then activity.add('failed', 1) end
  if run.parent then ending.reportToParent(run)
  elseif status == 'failed' then deadLetters.add(run.id, run.agent, reason)
  elseif not run.backlog then redis.call('ZADD', key('ended'), now(), run.id) end
  if run.backlog then backlogs.closeRow(run, message) end

  -- A failed root run lets its children go on, because a redrive would need their answers.
  if status ~= 'failed' or run.parent then
    ending.cancelChildren(run, status == 'cancelled' and 'Its parent was cancelled.' or 'Its parent has ended.')
  end
end

function ending.reopen(run)
  deadLetters.remove(run.id, run.agent, run.reason)
  redis.call('ZREM', key('ended'), run.id)
  runs.clear(run, 'output', 'unresolved')
  if run.parent then redis.call('SADD', key('working', run.parent), run.id) end
  if run.backlog then redis.call('SADD', key('open', run.backlog), run.id) end
  machine.apply(run, 'reopen')
  groups.join(run, jobs.NEW_GOAL)
end

-- After a restart or a follow-up, the calls that are left in the open step are closed without being run.
function ending.abandonStep(run)
  if run.open then redis.call('HSET', key('step', run.id), 'abandoned', 1) end
  ending.cancelChildren(run, 'Its parent has moved on.')
end

function ending.reopenForMessage(run)
  runs.clear(run, 'inbox')
  ending.abandonStep(run)
  ending.reopen(run)
end

-- Ends a run that is marked as cancelled. A follow-up sent since the cancel reopens it, as one sent later would.
function ending.finishCancelled(run)
  local hasMessage = get(run.key, 'resume')
  runs.clear(run, 'output', 'unresolved')
  ending.finish(run, 'cancelled', 'cancelled', run.cancel)
  if hasMessage then ending.reopenForMessage(run) end
end

return ending
