local workers = {}

-- What each live worker has said of itself, as JSON. An entry is the time at which it expires, a space, and that.
function workers.live(forgetDead)
  local all, live = redis.call('HGETALL', key('workers')), {}
  for i = 1, #all, 2 do
    local expires, info = string.match(all[i + 1], '^(%d+) (.*)$')
    if tonumber(expires) > now() then live[#live + 1] = info
    elseif forgetDead then redis.call('HDEL', key('workers'), all[i]) end
  end
  return live
end

return workers
