local calls = require('lib/calls')
local largeTexts = require('lib/large-texts')
local operations = require('lib/operations')
local runs = require('lib/runs')
local waiting = require('lib/waiting')

local run, call = runs.load(args.runId), args.callId
if not run then return 'no_run' end
if operations.isResent() then return 'decided' end
if calls.denyOverdue(run) then waiting.wake(run) end

local field, step, verdicts = args.question .. ':' .. call, key('step', run.id), key('verdicts', run.id)
if not get(key('pending', run.id), field) then
  local recorded, answered = get(verdicts, field, 'attempt:' .. call)
  if not recorded then return 'not_waiting' end
  if args.attempt and answered and args.attempt ~= tonumber(answered) then return 'other_attempt' end
  return recorded == args.verdict and 'decided' or 'conflict'
end
local attempt = calls.attemptOf(run.id, call)
if args.attempt and args.attempt ~= attempt then return 'other_attempt' end

largeTexts.keep('run:' .. run.id, args.outcome)
operations.remember()
calls.decide(run, args.question, call, args.verdict, args.decision)
if args.question == 'outcome_unknown' then
  redis.call('HSET', verdicts, 'attempt:' .. call, attempt)
  redis.call('HDEL', step, 'questioned:' .. call)
  local writeKey = get(step, 'intent:' .. call)
  if writeKey and args.outcome then
    redis.call('HSET', key('write', writeKey), 'state', 'done', 'at', now(), 'outcome', args.outcome)
    calls.closeIntent(run, call, args.outcome)
  elseif writeKey then
    calls.forgetWrite(run, call, writeKey)
  end
end
waiting.wake(run)
return 'decided'
