-- How a run begins, waits and is woken.
local groups = require('lib/groups')
local jobs = require('lib/jobs')
local journal = require('lib/journal')
local machine = require('lib/machine')
local runs = require('lib/runs')

local waiting = {}

local ENDED_ONLY_BY_TIME = { retry = true, sleep = true, delayed = true }

-- `run` has its id, uid and agent. `delay` has the time at which it is `due`, and a `message` that says so.
function waiting.create(run, goalEntry, context, priority, delay)
  run.key, run.order, run.turn, run.steps = key('run', run.id), runs.stamp(), 0, 0
  redis.call('HSET', run.key, 'uid', run.uid, 'agent', run.agent, 'order', run.order, 'context', context)
  journal.append(run, goalEntry)
  if not delay then
    machine.apply(run, 'enqueue')
    return groups.join(run, priority)
  end
  machine.apply(run, 'delay', { reason = 'delayed', message = delay.message })
  jobs.assign(run, priority, delay.due)
  if run.group then redis.call('ZADD', key('later', groups.of(run)), run.due, groups.laterMember(run)) end
end

-- With no `forMs`, the run has no job until something wakes it.
function waiting.park(run, reason, message, forMs)
  redis.call('HSET', run.key, 'awaits', reason)
  if reason == 'children' then reason, message = machine.reasonToAwaitChildren(run) end
  machine.apply(run, 'park', { reason = reason, message = message })
  if forMs then jobs.assign(run, jobs.CONTINUATION, now() + forMs) else jobs.drop(run) end
end

function waiting.canBeWoken(reason)
  return not ENDED_ONLY_BY_TIME[reason]
end

-- Something that the run may be waiting for has happened. A step under way learns of it when it commits.
function waiting.wake(run)
  redis.call('HINCRBY', run.key, 'signals', 1)
  if run.status ~= 'waiting' or not waiting.canBeWoken(run.reason) then return end
  machine.apply(run, 'wake')
  jobs.assign(run, jobs.CONTINUATION)
end

return waiting
