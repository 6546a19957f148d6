-- Gives how many goals BullMQ may make active at once. One that is too large for that is made active here, unread.
local queues = require('bullmq/queues')

local queue = queues.goals
if get(queue .. 'meta', 'paused') then return 1 end
local waiting = redis.call('LRANGE', queue .. 'wait', -args.mostJobs, -1)
local ids = #waiting > 0 and {} or redis.call('ZRANGE', queue .. 'prioritized', 0, args.mostJobs - 1)
for i = #waiting, 1, -1 do ids[#ids + 1] = waiting[i] end

local count, bytes = 0, 0
for _, id in ipairs(ids) do
  bytes = bytes + redis.call('HSTRLEN', queue .. id, 'data')
  if bytes > args.mostBytes then break end
  count = count + 1
end
if count > 0 or #ids == 0 then return math.max(count, 1) end

if #waiting > 0 then redis.call('RPOP', queue .. 'wait') else redis.call('ZREM', queue .. 'prioritized', ids[1]) end
redis.call('LPUSH', queue .. 'active', ids[1])
queues.wakeWorker(queue)
return 0
