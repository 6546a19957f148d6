-- Takes or renews a lease or, with no `forMs`, lets it go.
local lease = key('lease', args.chore)
if (redis.call('GET', lease) or args.workerId) ~= args.workerId then return false end
if args.forMs then redis.call('SET', lease, args.workerId, 'PX', args.forMs) else redis.call('DEL', lease) end
return true
