local runs = require('lib/runs')
local writes = require('lib/writes')

local run = runs.loadOpen(args.runId, args.claimId)
if not run then return 'fenced' end
local _, done = writes.read(run, args.callId, writes.keyOf(run, args.key, args.aliases))
return done
