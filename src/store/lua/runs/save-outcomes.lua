local largeTexts = require('lib/large-texts')
local runs = require('lib/runs')

local run = runs.loadOpen(args.runId, args.claimId)
if not run then return 'fenced' end
for _, outcome in ipairs(args.outcomes) do largeTexts.keep('step:' .. run.id, outcome) end
for i, call in ipairs(args.callIds) do redis.call('HSET', key('step', run.id), 'outcome:' .. call, args.outcomes[i]) end
return run.cancel and 'cancelled' or 'saved'
