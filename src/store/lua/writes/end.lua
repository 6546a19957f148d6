-- This is not fenced: a worker that has lost its run may hold the only record of what happened.
local calls = require('lib/calls')
local largeTexts = require('lib/large-texts')
local runs = require('lib/runs')
local waiting = require('lib/waiting')

local entry = key('write', args.key)
local write = pick(entry, { 'state', 'run', 'uid', 'call', 'claim' })
if write.state == 'done' then return { earlier = get(entry, 'outcome') } end
if not args.happened and write.claim ~= args.claimId then return end

local run, call = runs.load(write.run or args.runId), write.call or args.callId
if not run or run.uid ~= (write.uid or args.uid) then
  if write.state and args.happened then redis.call('HSET', entry, 'state', 'done') end
  return
end

largeTexts.keep('run:' .. run.id, args.outcome)
if args.happened then
  redis.call('HSET', entry, 'state', 'done', 'run', run.id, 'uid', run.uid, 'call', call, 'at', now(),
    'input', args.input, 'outcome', args.outcome)
else
  redis.call('DEL', entry)
end
local isOwner = run.owner == args.claimId
if calls.closeIntent(run, call, args.outcome) and (args.late or not isOwner) then waiting.wake(run) end
return { cancelled = isOwner and run.cancel ~= nil }
