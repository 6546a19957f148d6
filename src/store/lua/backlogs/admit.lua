-- Moves some staged rows into the backlog, and gives whether any are left.
local largeTexts = require('lib/large-texts')

local name, staged = args.name, key('staged', args.staged)
if not exists(key('backlog', name)) then return false end
local added, bytes, isWhole, fault = {}, 0, true, nil
-- Redis serves nobody else during a script, so the work is bounded. Each row counts 500 bytes extra, so 600 at most.
while bytes < 300000 and isWhole and exists(staged) do
  local id, cells = unpack(redis.call('LPOP', staged, 2))
  bytes = bytes + #cells + 500
  if not get(key('purged', name), id) then
    -- If a text has been lost, the rows before it must still be listed.
    isWhole, fault = pcall(largeTexts.keep, 'run:' .. args.runPrefix .. id, cells)
    if isWhole and redis.call('HSET', key('rows', name), id, cells) == 1 then added[#added + 1] = id end
  end
end
if #added > 0 then
  redis.call('RPUSH', key('order', name), unpack(added))
  redis.call('RPUSH', key('unfed', name), unpack(added))
  redis.call('HINCRBY', key('backlog', name), 'total', #added)
end
if not isWhole then error(redis.error_reply(fault)) end
return exists(staged)
