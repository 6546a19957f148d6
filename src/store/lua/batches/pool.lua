local backlogs = require('lib/backlogs')
local largeTexts = require('lib/large-texts')
local runs = require('lib/runs')

local run = runs.loadClaimed(args.runId, args.claimId)
if not run then return 'fenced' end
if get(run.key, 'request') == args.id then return end
largeTexts.keep('request:' .. args.id, args.body)
-- The batch now owns the reservation. `fields` freezes the prompt, so that a deploy cannot change it under the reply.
runs.clear(run, 'reservation', 'answer')
redis.call('HSET', run.key, 'request', args.id, 'row:batched', 1, unpack(args.fields))
redis.call('HSET', key('requests', run.backlog), args.id, args.body)
redis.call('RPUSH', key('pool', run.backlog), args.id)
if redis.call('SISMEMBER', key('tended'), run.backlog) == 0 then backlogs.callSteward(run.backlog) end
