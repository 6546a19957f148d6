-- The ledger of writes, which keeps a `keyed` or `once` tool from doing the same thing twice.
local writes = {}

local FIELDS = { 'state', 'run', 'uid', 'call', 'claim', 'at', 'input', 'outcome', 'rerun' }

-- The ledger's key for a call. If the model has sent the same input before, that write's key is used, since a deploy
-- may have changed how the input is parsed, and with it `ownKey`.
function writes.keyOf(run, ownKey, aliases)
  if not aliases then return ownKey end
  local same = get(key('write', aliases.sent), 'same')
  if same and exists(key('write', same)) then return same end
  for _, madeKey in ipairs(aliases.sameCalls[1] and redis.call('HKEYS', key('writes', run.id)) or {}) do
    local madeBy = get(key('write', madeKey), 'call')
    for _, earlier in ipairs(aliases.sameCalls) do
      if earlier == madeBy then return madeKey end
    end
  end
  -- Format 1 did not record what the model sent, so another run's write under the former key counts as the same.
  local maker = aliases.formerKey and get(key('write', aliases.formerKey), 'uid')
  return maker and (maker ~= run.uid or aliases.formerKeyIsExact) and aliases.formerKey or ownKey
end

-- Gives the ledger's entry, which has no `state` if there is none, and the answer for a write that is done.
function writes.read(run, call, writeKey)
  local write = pick(key('write', writeKey), FIELDS)
  write.byThisCall = write.uid == run.uid and write.call == call
  if write.state ~= 'done' then return write end
  return write, { kind = 'done', byThisCall = write.byThisCall, input = write.input, outcome = write.outcome }
end

return writes
