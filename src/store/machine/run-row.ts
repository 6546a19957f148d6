// biome-ignore format: a list of short names
const STORED = [
  'agent', 'status', 'reason', 'message', 'order', 'updated', 'totals', 'output', 'unresolved', 'unread', 'parent',
  'children', 'childrenUsd', 'group',
] as const;

/** Any field but the first few may be missing, also because the row was stored before the field existed. */
export type RunRow = Record<'agent' | 'status' | 'order' | 'updated', string> &
  Partial<Record<(typeof STORED)[number], string>> & { pending?: string[] };

/** `runRow` gives a `RunRow` as JSON, for a client's `get` and for a webhook's snapshot. */
export const RUN_ROW = /* lua */ `
local function pendingCalls(id, calls, isChild)
  for _, call in ipairs(redis.call('HVALS', P .. 'pending:' .. id)) do
    calls[#calls + 1] = isChild and '{"runId":' .. cjson.encode(id) .. ',' .. string.sub(call, 2) or call
  end
  for _, child in ipairs(redis.call('HKEYS', P .. 'needy:' .. id)) do pendingCalls(child, calls, true) end
  return calls
end

local function runRow(id)
  local names, row = { '${STORED.join("', '")}' }, {}
  for i, value in ipairs(redis.call('HMGET', P .. 'run:' .. id, unpack(names))) do row[names[i]] = value or nil end
  if not row.agent then return end
  local pending = pendingCalls(id, {})
  if #pending > 0 then row.pending = pending end
  return cjson.encode(row)
end`;
