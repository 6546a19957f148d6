/** What `toRun` reads, for a client's `get` and for a webhook's snapshot. */
export const RUN_ROW = /* lua */ `
local function pendingCalls(id, calls, isChild)
  for _, call in ipairs(redis.call('HVALS', P .. 'pending:' .. id)) do
    calls[#calls + 1] = isChild and '{"runId":' .. cjson.encode(id) .. ',' .. string.sub(call, 2) or call
  end
  for _, child in ipairs(redis.call('HKEYS', P .. 'needy:' .. id)) do pendingCalls(child, calls, true) end
  return calls
end

local function runRow(id)
  local row = redis.call('HMGET', P .. 'run:' .. id, 'agent', 'status', 'reason', 'message', 'order', 'updated', 'totals', 'output', 'unresolved', 'unread', 'parent', 'children', 'childrenUsd')
  if not row[1] then return end
  row[14] = pendingCalls(id, {})
  row[15] = redis.call('HGET', P .. 'run:' .. id, 'group')
  return row
end`;
