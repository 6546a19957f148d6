local hash = require('bullmq/queues').goals .. args.jobId
if redis.call('TYPE', hash).ok ~= 'hash' then return nil end
local job = pick(hash, { 'name', 'timestamp', 'delay', 'priority', 'processedOn', 'finishedOn' })
job.bytes = redis.call('HSTRLEN', hash, 'data')
job.payload = (job.bytes <= args.mostBytes or args.orItsStart) and (get(hash, 'data') or ''):sub(1, args.mostBytes)
return job
