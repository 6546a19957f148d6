/** What `toRun` reads, for a client's `get` and for a webhook's snapshot. */
export const RUN_ROW = /* lua */ `
local function runRow(id)
  local row = redis.call('HMGET', P .. 'run:' .. id, 'agent', 'status', 'reason', 'message', 'order', 'updated', 'totals', 'output', 'unresolved', 'unread')
  if not row[1] then return end
  row[11] = redis.call('HVALS', P .. 'pending:' .. id)
  return row
end`;
