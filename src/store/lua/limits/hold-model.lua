local deadline = now() + args.forMs
if deadline > tonumber(get(key('holds'), args.model) or 0) then
  redis.call('HSET', key('holds'), args.model, deadline)
  redis.call('HSET', key('hold-causes'), args.model, args.cause)
end
