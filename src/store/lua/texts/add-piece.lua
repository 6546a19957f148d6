local text = key('text', args.reference)
if redis.call('LLEN', text) == args.index then redis.call('RPUSH', text, args.piece) end
if args.index == 0 then redis.call('PEXPIRE', text, args.lifeMs) end
