local leased = {}
for i, id in ipairs(redis.call('ZRANGE', key('outbox'), '-inf', now(), 'BYSCORE', 'LIMIT', 0, args.most)) do
  local hash = key('webhook', id)
  redis.call('ZADD', key('outbox'), now() + args.leaseMs, id)
  redis.call('HSETNX', hash, 'since', now())
  local webhook = pick(hash, { 'body', 'type', 'sequence', 'run', 'row' })
  webhook.id, webhook.attempt, webhook.ageMs = id, redis.call('HINCRBY', hash, 'attempt', 1), now() - get(hash, 'since')
  leased[i] = { map = webhook }
end
local due = redis.call('ZRANGE', key('outbox'), 0, 0, 'WITHSCORES')[2]
return { leased = leased, nextInMs = due and due - now() }
