-- An active job counts: its worker may have died, or be waiting for a full Redis.
local queue, count = require('bullmq/queues').goals, 0
for _, list in ipairs({ 'wait', 'paused', 'active' }) do count = count + redis.call('LLEN', queue .. list) end
for _, set in ipairs({ 'prioritized', 'delayed' }) do count = count + redis.call('ZCARD', queue .. set) end
-- Each scheduler keeps the job of its next tick there.
return math.max(count - redis.call('ZCARD', queue .. 'repeat'), 0)
