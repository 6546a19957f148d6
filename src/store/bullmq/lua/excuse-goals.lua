for _, id in ipairs(args.jobIds) do redis.call('HDEL', require('bullmq/queues').goals .. id, 'intakeTries') end
