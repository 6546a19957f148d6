-- A run as people see it, for a client's `get` and for a webhook. It is JSON because a webhook stores it.
local calls = require('lib/calls')
local fields = require('shared/run-fields')

-- Adds the calls that wait for a person, also in sub-agents. Each is its worker's JSON, with our own fields in front.
local function addPending(snapshot, id, isChild)
  local pending = redis.call('HGETALL', key('pending', id))
  for i = 1, #pending, 2 do
    local ours = cjson.encode({ runId = isChild and id, attempt = calls.attemptOf(id, pending[i]:match(':(.*)')) })
    snapshot.pending = snapshot.pending or {}
    table.insert(snapshot.pending, ours:sub(1, -2) .. ',' .. pending[i + 1]:sub(2))
  end
  for _, child in ipairs(redis.call('HKEYS', key('needy', id))) do addPending(snapshot, child, true) end
end

local snapshots = {}

function snapshots.of(id)
  local snapshot = pick(key('run', id), fields.shown)
  if not snapshot.agent then return nil end
  addPending(snapshot, id)
  return cjson.encode(snapshot)
end

return snapshots
