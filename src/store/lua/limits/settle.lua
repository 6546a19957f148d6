require('lib/caps').settleCall(args.id, args.cost)
