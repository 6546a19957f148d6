return require('lib/snapshot').of(args.runId)
