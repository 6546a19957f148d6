local run = require('lib/runs').loadClaimed(args.runId, args.claimId)
if not run then return 'fenced' end
require('lib/calls').forgetWrite(run, args.callId, args.key)
