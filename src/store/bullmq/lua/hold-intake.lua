local queues = require('bullmq/queues')

local isHolder = redis.call('GET', key('intake')) == args.intake
if args.forMs then return isHolder and redis.call('PEXPIRE', key('intake'), args.forMs, 'GT') end
if isHolder then redis.call('DEL', key('intake')) end
if exists(queues.goals .. 'active') then queues.wakeWorker(queues.goals) end
