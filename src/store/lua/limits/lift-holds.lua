local queues = require('bullmq/queues')

redis.call('DEL', key('holds'), key('hold-causes'))
for _, list in ipairs(redis.call('HKEYS', key('counts'))) do queues.reopen(string.match(list, '^[^|]+')) end
