-- Remembers the API's id of a batch whose owner is certain, so that a search for a lost batch skips it.
local KEPT_MS = 30 * 24 * 3600 * 1000
redis.call('ZADD', key('batch-ids'), now(), args.apiId)
redis.call('ZREMRANGEBYSCORE', key('batch-ids'), '-inf', now() - KEPT_MS)
redis.call('PEXPIRE', key('batch-ids'), KEPT_MS)
