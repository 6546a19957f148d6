local operations = require('lib/operations')

if operations.isResent() then return true end
local stored = get(key('batches', args.name), args.from.id)
local batch = stored and cjson.decode(stored)
if not batch or batch.state ~= args.from.state or batch.count ~= args.from.count then return false end
operations.remember()
if args.to.state == 'sent' then redis.call('HINCRBY', key('backlog', args.name), 'batchesSent', 1) end
for field, value in pairs(args.to) do batch[field] = value end
batch.at = now()
redis.call('HSET', key('batches', args.name), batch.id, cjson.encode(batch))
return true
