-- The limits are read and set in one script, so that a worker with an old view of the fleet cannot undo a new one.
local workers = require('lib/workers')

local function change(hash, agent, value)
  if tonumber((get(hash, agent))) == value then return end
  if value then redis.call('HSET', hash, agent, value) else redis.call('HDEL', hash, agent) end
  redis.call('SUNIONSTORE', key('unbalanced'), key('unbalanced'), key('lines', agent))
end

local lowest = {}
for _, info in ipairs(workers.live()) do
  for _, agent in ipairs(cjson.decode(info).agents) do
    lowest[agent.name] = math.min(lowest[agent.name] or math.huge, agent.groupConcurrency or math.huge)
  end
end
for agent, limit in pairs(lowest) do change(key('group-limits'), agent, limit < math.huge and limit or nil) end
for agent, window in pairs(args.windows) do change(key('group-windows'), agent, window) end
