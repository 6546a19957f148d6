-- Ends a step: appends its entries to the journal, gives up the claim, and moves the run on as `args.next` says.
local caps = require('lib/caps')
local ending = require('lib/ending')
local jobs = require('lib/jobs')
local journal = require('lib/journal')
local largeTexts = require('lib/large-texts')
local machine = require('lib/machine')
local runs = require('lib/runs')
local waiting = require('lib/waiting')

local run, next, appends = runs.loadClaimed(args.runId, args.claimId), args.next, #args.entries > 0
-- If the worker counts a step that it neither appends nor finds open, a fail-over has lost the reply that it saved.
if not run or (not appends and (args.steps or 0) > run.steps) then return 'fenced' end

-- Stores the calls that wait for a person. Gives how long the run may wait: at most until an approval's deadline.
local function recordPendingCalls()
  local step, forMs = key('step', run.id), next.forMs
  redis.call('DEL', key('pending', run.id))
  for _, call in ipairs(next.pending) do
    redis.call('HSET', key('pending', run.id), next.reason .. ':' .. call.id, call.json)
    if next.detail then redis.call('HSET', step, 'doubt:' .. call.id, next.detail) end
    if next.reason == 'outcome_unknown' then redis.call('HSET', step, 'questioned:' .. call.id, 1) end
    if next.reason == 'approval' then
      -- A run can be woken and parked again while a call waits, and that must not move the call's deadline.
      redis.call('HSETNX', step, 'asked:' .. call.id, call.json)
      redis.call('HSETNX', step, 'deadline:' .. call.id, call.timeoutMs and now() + call.timeoutMs or 'never')
      local deadline = tonumber((get(step, 'deadline:' .. call.id)))
      if deadline then forMs = math.min(forMs or math.huge, deadline - now()) end
    end
  end
  return forMs
end

largeTexts.keep('run:' .. run.id, args.output)
for _, entry in ipairs(args.entries) do largeTexts.keep('run:' .. run.id, entry) end
if args.output then runs.set(run, 'output', args.output) end
if #args.fields > 0 then redis.call('HSET', run.key, unpack(args.fields)) end
run.steps = args.steps or run.steps
caps.loseReservation(run)

local onlyPolled = next.polls and not appends
if run.polling and not onlyPolled then
  runs.clear(run, 'polling')
  journal.note(run, 'status', { status = 'running' })
end
if appends then
  journal.append(run, unpack(args.entries))
  if run.open then
    redis.call('DEL', key('step', run.id), key('pending', run.id))
    largeTexts.drop('step:' .. run.id)
  end
  runs.clear(run, 'owner', 'open', 'crashes')
else
  runs.clear(run, 'owner')
end

if run.cancel then
  ending.finishCancelled(run)
  return 'cancelled'
elseif next.kind == 'end' then
  ending.finish(run, next.status, next.reason, next.message, next.detail)
  -- A follow-up that came during the last step reopens the run, unless the step broke, as it would do again.
  if run.unread and next.reason ~= 'internal_error' then ending.reopenForMessage(run) end
elseif next.kind == 'back' then
  if next.wasIdle then machine.apply(run, 'handBack') end
  jobs.checkAt(run, now())
elseif next.kind == 'continue' or (run.signals ~= args.signals and waiting.canBeWoken(next.reason)) then
  -- A run that was woken during its step does not park: what it would wait for may have happened already.
  jobs.assign(run, jobs.CONTINUATION)
else
  waiting.park(run, next.reason, next.message, recordPendingCalls())
end
if onlyPolled and run.status ~= 'running' and not string.find(run.polling or '', '|' .. run.reason, 1, true) then
  runs.set(run, 'polling', (run.polling or '') .. '|' .. run.reason)
end
return 'committed'
