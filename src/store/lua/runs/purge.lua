local deleting = require('lib/deleting')
local operations = require('lib/operations')
local queues = require('bullmq/queues')
local runs = require('lib/runs')

if operations.isResent() then return { kind = 'purged' } end
local run = runs.load(args.runId)
if not run then return { kind = 'not_found' } end
if run.parent then return { kind = 'child' } end
if not runs.hasEnded(run) then return { kind = 'live' } end
-- A cancelled row no longer names its Message Batch request, so any that its backlog has stored may hold its text.
local mayBePooled = run.backlog and run.status == 'cancelled' and exists(key('requests', run.backlog))
if mayBePooled then return { kind = 'pooled' } end

-- The row keeps its place, its ending and its cost, so that the backlog adds up and never runs it again.
local function blankRow()
  local backlog = key('backlog', run.backlog)
  local ending = { get(run.key, 'status', 'reason', 'totals', 'childrenUsd', 'childrenUnpriced') }
  redis.call('HSET', key('purged', run.backlog), args.rowId, cjson.encode(ending))
  redis.call('HSET', key('rows', run.backlog), args.rowId, '[]')
  redis.call('LREM', key('unfed', run.backlog), 0, args.rowId)
  redis.call('SREM', key('parked', 'backlog:' .. run.backlog), run.id)
  redis.call('HINCRBY', backlog, 'runs|' .. run.status .. '|' .. run.reason, 1) -- Deleting the run takes this off.

  -- A backlog that has paused itself quotes its last failure, and a purged row's message must not stay there.
  local quoting, message = get(backlog, 'message'), get(run.key, 'message')
  if quoting and message ~= '' and string.sub(quoting, -#message) == message then
    redis.call('HSET', backlog, 'message', string.sub(quoting, 1, #quoting - #message) .. 'purged.')
  end
end

local keptJobs = {}
local isGone = deleting.delete(run, function(member)
  for turn = 1, member.turn do
    local job = member.uid .. '-' .. turn
    if queues.has(member.agent, job) then keptJobs[#keptJobs + 1] = { member.agent, job } end
  end
  if member == run and run.backlog then blankRow() end
end)
if isGone then operations.remember() end
return { kind = isGone and 'purged' or 'begun', jobs = keptJobs }
