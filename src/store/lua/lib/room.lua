-- The last tenth of Redis's memory is kept for the runs that are under way.
local room, hasRoom = {}, false

-- Throws FULL if only that reserve is left. A script that brings new work calls it before its first write.
function room.need()
  if hasRoom then return end
  local info = redis.call('INFO', 'memory')
  local function read(name)
    local _, last = string.find(info, '\n' .. name .. ':', 1, true)
    return last and tonumber(string.match(info, '^%d+', last + 1)) or 0
  end
  local most = read('maxmemory')
  if most > 0 and read('used_memory') - read('mem_not_counted_for_evict') >= 0.9 * most then
    error(redis.error_reply('FULL no room for new work'))
  end
  hasRoom = true
end

return room
