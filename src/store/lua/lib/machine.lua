-- The state machine. Nothing else writes a run's status.
local groups = require('lib/groups')
local journal = require('lib/journal')
local runs = require('lib/runs')
local webhooks = require('lib/webhooks')

-- Where each event takes a run from each state. An event that has no entry for a state is refused there.
-- `ended` stands for completed, escalated, refused, failed and cancelled.
local TRANSITIONS = {
  enqueue  = { new = 'queued' },
  delay    = { new = 'waiting' },
  claim    = { queued = 'running', running = 'running', waiting = 'running' },
  handBack = {                     running = 'queued' },
  park     = { queued = 'waiting', running = 'waiting', waiting = 'waiting' },
  wake     = {                                          waiting = 'queued' },
  finish   = { queued = 'ended',   running = 'ended',   waiting = 'ended' },
  reopen   = { ended = 'queued' },
}

local machine = {}

-- The reason and message of a run that waits for its children. A child's question outranks a child's spent budget.
function machine.reasonToAwaitChildren(parent)
  local blocked = redis.call('HGETALL', key('needy', parent.id))
  for i = 2, #blocked, 2 do
    if blocked[i] ~= 'budget' then return blocked[i], 'One of its sub-agents needs a person.' end
  end
  if blocked[1] then return 'budget', redis.call('HGET', key('run', blocked[1]), 'message') end
  return 'children', 'Its sub-agents are at work.'
end

-- A waiting parent takes its reason from its children, and announces each new question that they have for a person.
local function tellParent(child, hasNewQuestion)
  local needsPerson = runs.needsPerson(child)
  if needsPerson then redis.call('HSET', key('needy', child.parent), child.id, child.reason)
  elseif redis.call('HDEL', key('needy', child.parent), child.id) == 0 then return end
  local parent = runs.load(child.parent)
  if not parent or parent.status ~= 'waiting' then return end
  local reason, awaits, message = parent.reason, get(parent.key, 'awaits', 'message')
  if awaits == 'children' then reason, message = machine.reasonToAwaitChildren(parent) end
  local isNews = needsPerson and hasNewQuestion and child.reason ~= 'budget'
  machine.apply(parent, 'park', { reason = reason, message = message, isNews = isNews })
end

-- Moves the run by an event, and tells all who must know. `how` may have the `reason`, `message` and `detail`, the
-- `status` of an ending, and `isNews`, with which a status that has not changed is announced again.
function machine.apply(run, event, how)
  how = how or {}
  local from = not run.status and 'new' or runs.hasEnded(run) and 'ended' or run.status
  local to = TRANSITIONS[event][from] or error('a run that is ' .. from .. ' cannot ' .. event)
  local status, reason, message = to == 'ended' and how.status or to, how.reason or '', how.message or ''
  if run.status == status and run.reason == reason and not how.isNews then return end

  if from ~= 'new' then runs.index(run, -1) end
  run.status, run.reason = status, reason
  runs.index(run, 1)
  redis.call('HSET', run.key, 'status', status, 'reason', reason, 'message', message, 'updated', now())
  if from == 'new' then return end

  -- A run that polls would flood its journal, so `polling` lists the waits that are noted already, to be skipped.
  if not (run.polling and string.find(run.polling, reason, 1, true)) then
    journal.note(run, 'status', { status = status, reason = reason, message = message, detail = how.detail })
  end
  webhooks.announce(run)
  if run.group then groups.track(run) end
  if reason ~= '' then redis.call('PUBLISH', key('status', run.id), '') end
  if run.parent then tellParent(run, how.isNews or from ~= 'waiting') end
end

return machine
