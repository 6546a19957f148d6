if tonumber((get(key('webhook', args.id), 'attempt'))) == args.attempt then
  redis.call('ZADD', key('outbox'), now() + args.forMs, args.id)
end
