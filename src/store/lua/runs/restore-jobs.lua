local jobs = require('lib/jobs')
local queues = require('bullmq/queues')
local runs = require('lib/runs')

local ids, lost = redis.call('ZRANGE', key(args.set), '-inf', now() - args.ageMs, 'BYSCORE', 'LIMIT', 0, args.most), 0
for _, id in ipairs(ids) do
  local run = runs.load(id)
  redis.call('ZREM', key(args.set), id)
  if run and run.job then
    if not queues.has(run.agent, run.job) then lost = lost + 1 end
    -- BullMQ times a delay by the clocks of the workers, any of which may be wrong.
    if run.due <= now() then queues.withdrawDelayed(run.agent, run.job) end
    jobs.request(run)
    if run.due > now() then jobs.checkAt(run, run.due) else redis.call('ZADD', key('confirmed'), now(), id) end
  end
end
return { checked = #ids, restored = lost }
