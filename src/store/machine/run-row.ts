// biome-ignore format: a list of short names
const STORED = [
  'agent', 'status', 'reason', 'message', 'order', 'updated', 'totals', 'output', 'unresolved', 'unread', 'parent',
  'children', 'childrenUsd', 'childrenUnpriced', 'group',
] as const;

/** Any field but the first few may be missing, also because the row was stored before the field existed. */
export type RunRow = Record<'agent' | 'status' | 'order' | 'updated', string> &
  Partial<Record<(typeof STORED)[number], string>> & { pending?: string[] };

/** `runRow` gives a `RunRow` as JSON, for a client's `get` and for a webhook's snapshot. */
export const RUN_ROW = /* lua */ `
-- A call is a new question each time that it has run again since a person was asked about it.
local function attemptOf(id, call)
  local decisions, reruns = unpack(redis.call('HMGET', P .. 'step:' .. id, 'decisions:' .. call, 'reruns:' .. call))
  local _, answered = string.gsub(decisions or '', '"kind":"not_happened"', '')
  return 1 + answered + (reruns or 0)
end

local function pendingCalls(id, calls, isChild)
  local pending = redis.call('HGETALL', P .. 'pending:' .. id)
  for i = 1, #pending, 2 do
    local fields = '"attempt":' .. attemptOf(id, string.match(pending[i], ':(.*)')) .. ','
    calls[#calls + 1] = '{' .. (isChild and '"runId":' .. cjson.encode(id) .. ',' or '') .. fields .. string.sub(pending[i + 1], 2)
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
