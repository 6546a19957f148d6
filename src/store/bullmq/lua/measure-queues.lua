local queues = require('bullmq/queues')

local function waitingSince(job)
  local added, data = get(job, 'timestamp', 'data')
  local isJson, fields = pcall(cjson.decode, data)
  if not added or not isJson or type(fields) ~= 'table' then return now() end
  -- A delayed job has waited only since it was due.
  return math.max(added, get(key('run', tostring(fields.run)), 'due') or 0)
end

-- A queue is in order within each priority, so its oldest job is the first of one of them.
local readings = {}
for i, agent in ipairs(args.agents) do
  local queue = queues.steps(agent)
  local first, ranked, from = redis.call('LINDEX', queue .. 'wait', -1), queue .. 'prioritized', 0
  local since = first and math.min(waitingSince(queue .. first), now()) or now()
  while true do
    local job, score = unpack(redis.call('ZRANGE', ranked, from, '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES'))
    if not job then break end
    since = math.min(since, waitingSince(queue .. job))
    from = (math.floor(score / queues.PRIORITY_WIDTH) + 1) * queues.PRIORITY_WIDTH
  end
  local depth = redis.call('LLEN', queue .. 'wait') + redis.call('ZCARD', ranked)
  readings[i] = { map = { agent = agent, depth = depth, oldestWaitMs = now() - since } }
end
return readings
