-- A run as people see it, for a client's `get` and for a webhook. It is JSON because a webhook stores it.
local calls = require('lib/calls')
local fields = require('shared/run-fields')

-- Adds the calls that wait for a person, also in sub-agents. `pending` has each as the JSON that its worker wrote, and
-- `pendingFacts` has, at the same index, its attempt and the sub-agent's id.
local function addPending(snapshot, id, isChild)
  local pending = redis.call('HGETALL', key('pending', id))
  for i = 1, #pending, 2 do
    snapshot.pending, snapshot.pendingFacts = snapshot.pending or {}, snapshot.pendingFacts or {}
    table.insert(snapshot.pending, pending[i + 1])
    local call = pending[i]:match(':(.*)')
    table.insert(snapshot.pendingFacts, { runId = isChild and id, attempt = calls.attemptOf(id, call) })
  end
  for _, child in ipairs(redis.call('HKEYS', key('needy', id))) do addPending(snapshot, child, true) end
end

return function(id)
  local snapshot = pick(key('run', id), fields.shown)
  if not snapshot.agent then return nil end
  addPending(snapshot, id)
  return cjson.encode(snapshot)
end
