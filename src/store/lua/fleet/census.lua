local all, holds = redis.call('HGETALL', key('holds')), {}
for i = 1, #all, 2 do
  if tonumber(all[i + 1]) > now() then holds[#holds + 1] = { all[i], all[i + 1], get(key('hold-causes'), all[i]) } end
end
return { counts = redis.call('HGETALL', key('counts')), paused = redis.call('HGETALL', key('paused')), holds = holds }
