-- Records the intent to make a write, or says why it must not start: it is done, in use, or its outcome is unknown.
local calls = require('lib/calls')
local runs = require('lib/runs')
local writes = require('lib/writes')

local run, call = runs.loadOpen(args.runId, args.claimId), args.callId
if not run then return 'fenced' end
local writeKey = writes.keyOf(run, args.key, args.aliases)
local write, done = writes.read(run, call, writeKey)
if done then return done end
if write.byThisCall and write.claim == args.claimId then
  return { kind = 'go', key = writeKey, rerun = write.rerun ~= nil }
end
if run.cancel then return { kind = 'interrupted' } end

local other = write.state and write.uid ~= run.uid and write.run and runs.load(write.run)
local isLive = other and other.uid == write.uid and not runs.hasEnded(other)
if isLive and get(key('step', other.id), 'intent:' .. write.call) == writeKey then
  return { kind = 'in_use', runId = other.id, forMs = now() - write.at }
end

-- The write is new, or the run that began it will never report how it ended, so this call takes it over.
local entry = key('write', writeKey)
redis.call('HSET', entry, 'run', run.id, 'uid', run.uid, 'call', call)
redis.call('PERSIST', entry)
redis.call('HSET', key('writes', run.id), writeKey, args.shared and 1 or 0)
redis.call('HSET', key('step', run.id), 'intent:' .. call, writeKey)
if args.aliases then
  redis.call('HSET', key('write', args.aliases.sent), 'same', writeKey, 'uid', run.uid)
  redis.call('HSET', key('writes', run.id), args.aliases.sent, 0)
end
if write.state and now() - write.at >= args.rerunMs then return { kind = 'unknown', key = writeKey } end
-- The worker says whether its input is that of the earlier attempt, by naming that attempt's time.
if write.state and write.at ~= args.repeatsAt then
  return { kind = 'in_doubt', key = writeKey, input = write.input, at = write.at }
end

if write.state then redis.call('HSET', entry, 'claim', args.claimId, 'rerun', 1)
else redis.call('HSET', entry, 'claim', args.claimId, 'state', 'begun', 'at', now(), 'input', args.input) end
calls.withdrawQuestion(run, call)
return { kind = 'go', key = writeKey, rerun = write.state ~= nil }
