local name = args.name
return {
  own = redis.call('HGETALL', key('backlog', name)), cap = redis.call('HGETALL', key('cap', 'backlog:' .. name)),
  replies = redis.call('HGETALL', key('replies', 'backlog:' .. name)),
  batchesOpen = redis.call('HLEN', key('batches', name)), pooled = redis.call('LLEN', key('pool', name)), now = now(),
}
