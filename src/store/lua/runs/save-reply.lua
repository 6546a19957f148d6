local largeTexts = require('lib/large-texts')
local runs = require('lib/runs')

local run = runs.loadClaimed(args.runId, args.claimId)
if not run then return 'fenced' end
largeTexts.keep('step:' .. run.id, args.reply)
redis.call('HSET', run.key, 'open', 1, unpack(args.fields))
redis.call('HSET', key('step', run.id), 'reply', args.reply)
return run.cancel and 'cancelled' or 'saved'
