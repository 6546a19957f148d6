-- Merges the index of each status and reason: a few dozen at most, however many runs or agents there are.
local found = {}
for _, list in ipairs(redis.call('HKEYS', key('counts'))) do
  local agent, status, reason = string.match(list, '^(.-)|(.-)|(.*)$')
  if agent == (args.agent or '*') and status == (args.status or status) and reason == (args.reason or reason) then
    local index = key('runs', list)
    local top = redis.call('ZRANGE', index, args.before, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, args.limit, 'WITHSCORES')
    for i = 1, #top, 2 do found[#found + 1] = { top[i], tonumber(top[i + 1]) } end
  end
end
table.sort(found, function(a, b) return a[2] > b[2] end)
return { unpack(found, 1, math.min(#found, args.limit)) }
