local stamp = redis.call('ZSCORE', key('dead', '*|*'), args.id)
return stamp and require('lib/dead-letters').read(args.id, stamp, args.withPayload and math.huge or -1).map
