return require('lib/snapshot')(args.runId)
