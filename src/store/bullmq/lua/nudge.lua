local queues = require('bullmq/queues')

local busy = {}
for _, agent in ipairs(args.agents) do
  local queue = queues.steps(agent)
  if redis.call('EXISTS', queue .. 'wait', queue .. 'prioritized', queue .. 'delayed', queue .. 'active') > 0 then
    local due = queues.countDueDelayed(queue)
    if due + redis.call('EXISTS', queue .. 'wait', queue .. 'prioritized') > 0 then queues.wakeWorker(queue) end
    if exists(queue .. 'active') then busy[#busy + 1] = agent end
  end
end
return busy
