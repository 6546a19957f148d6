-- Counts the goals that are due and are not runs yet.
local queues = require('bullmq/queues')

local queue = queues.goals
local count = redis.call('ZCARD', queue .. 'prioritized') + queues.countDueDelayed(queue)
-- An active job counts: its worker may have died, or be waiting for a full Redis.
for _, list in ipairs({ 'wait', 'paused', 'active' }) do count = count + redis.call('LLEN', queue .. list) end
-- The job of a scheduler's tick is not a producer's goal, so those that are due are taken off again.
return math.max(count - redis.call('ZCOUNT', queue .. 'repeat', '-inf', now()), 0)
