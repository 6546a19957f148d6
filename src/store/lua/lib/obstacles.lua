-- The reasons for which a claim is refused although the job is the run's own, in the order in which they are checked.
-- Each function gives the claim's answer, or nothing if the claim may go on.
local backlogs = require('lib/backlogs')
local calls = require('lib/calls')
local caps = require('lib/caps')
local ending = require('lib/ending')
local groups = require('lib/groups')
local jobs = require('lib/jobs')
local limits = require('shared/limits')
local machine = require('lib/machine')
local runs = require('lib/runs')
local waiting = require('lib/waiting')

local MOST_CRASHES, PAUSE_POLL_MS, LEFT_FOR_OTHERS_MS = 7, 500, 2000
-- The run has ended, waits, or has another job.
local STALE = { kind = 'stale' }

local function putOff(run, forMs)
  jobs.checkAt(run, now() + forMs)
  return { kind = 'early', forMs = forMs }
end

local function notDue(run)
  return run.due > 0 and run.due > now() and putOff(run, run.due - now())
end

-- Wakes a delayed run. Workers take due jobs in no fixed order, so the first queues all the group's due runs in order.
local function endedDelay(run)
  if run.reason ~= 'delayed' then return end
  if not run.group then return machine.apply(run, 'wake') end
  local later, member = key('later', groups.of(run)), groups.laterMember(run)
  redis.call('ZADD', later, 'NX', run.due, member)
  for _, due in ipairs(redis.call('ZRANGE', later, '-inf', now(), 'BYSCORE', 'LIMIT', 0, 100)) do
    redis.call('ZREM', later, due)
    local other = runs.load(string.match(due, ' (.*)'))
    if other and other.reason == 'delayed' and other.due <= now() then
      machine.apply(other, 'wake')
      groups.join(other, jobs.NEW_GOAL)
    end
  end
  if redis.call('ZSCORE', later, member) then jobs.assign(run, jobs.NEW_GOAL, run.due) end
  return STALE
end

-- The group's limit may have been lowered since the run was given its job.
local function fullGroup(run)
  if not run.group or run.status ~= 'queued' then return end
  groups.balance(groups.of(run))
  return get(run.key, 'job') ~= run.job and STALE
end

-- The job has come back while another claim still holds the run, so that claim's worker has died.
local function crashLoop(run)
  if not run.owner or run.owner == args.claimId then return end
  run.crashes = redis.call('HINCRBY', run.key, 'crashes', 1)
  runs.clear(run, 'owner')
  caps.loseReservation(run)
  if not run.open and not runs.awaitsBatch(run) then redis.call('HINCRBY', run.key, 'lost', 1) end
  if run.cancel or run.crashes < MOST_CRASHES then return end
  ending.finish(run, 'failed', 'crash_loop', MOST_CRASHES .. ' workers in a row died on this step. Look for a tool ' ..
    'that exits, blocks the event loop, throws outside its promise or runs out of memory.')
  return STALE
end

local function cancelled(run)
  if not run.cancel or run.owner then return end
  ending.finishCancelled(run)
  return STALE
end

-- A suspect is a run on which several workers have died. A worker takes one at a time, or a crash would blame both.
local function secondSuspect(run)
  return args.suspectDelayMs and run.crashes >= limits.suspectAfterCrashes and putOff(run, args.suspectDelayMs)
end

local function stoppedBacklog(run)
  local name = run.backlog or (run.parent and get(run.key, 'rootBacklog'))
  local state = name and get(key('backlog', name), 'state')
  if state == 'cancelled' then
    ending.finish(run, 'cancelled', 'cancelled', 'Its backlog was cancelled.')
  elseif state == 'paused' then
    redis.call('SADD', key('parked', 'backlog:' .. name), run.id)
    waiting.park(run, 'paused', 'Its backlog is paused.')
  end
  return (state == 'cancelled' or state == 'paused') and STALE
end

local function anotherWorkersBacklog(run)
  return run.backlog and args.backlogs and not args.backlogs[run.backlog] and putOff(run, LEFT_FOR_OTHERS_MS)
end

-- Overdue approvals are denied first, so that they run out on time even while the agent is paused.
local function pausedAgent(run)
  if run.open then calls.denyOverdue(run) end
  local own, all = get(key('paused'), run.agent, '*')
  return (own or all) == '1' and { kind = 'held', forMs = PAUSE_POLL_MS }
end

-- The answer `held` closes the agent's whole queue, so a run that is bound to another model is only put off.
local function heldModel(run)
  local choice, inBatch = backlogs.termsOf(run)
  local model = not run.restart and run.model or choice and cjson.decode(choice).model or args.model
  local heldUntil = not inBatch and tonumber((get(key('holds'), model)))
  if not heldUntil or heldUntil <= now() then return end
  if model == args.model then return { kind = 'held', forMs = heldUntil - now() } end
  return putOff(run, math.min(heldUntil - now(), limits.holdPollMs))
end

local IN_ORDER = {
  notDue, endedDelay, fullGroup, crashLoop, cancelled, secondSuspect,
  stoppedBacklog, anotherWorkersBacklog, pausedAgent, heldModel,
}

local obstacles = {}

function obstacles.first(run, worker)
  for _, obstacle in ipairs(IN_ORDER) do
    local answer = obstacle(run, worker)
    if answer then return answer end
  end
end

return obstacles
