local order, staged = key('order', args.name), key('staged', args.staged)
-- If another process has added rows meanwhile, this order would leave them out.
if redis.call('LLEN', staged) ~= redis.call('LLEN', order) then return end
redis.call('UNLINK', order)
redis.call('RENAME', staged, order)
redis.call('PERSIST', order)
