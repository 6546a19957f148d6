-- Merges the index of each status and reason: a few dozen at most, however many runs or agents there are.
local found = {}
for _, list in ipairs(redis.call('HKEYS', key('counts'))) do
  local agent, status, reason = string.match(list, '^(.-)|(.-)|(.*)$')
  if agent == (args.agent or '*') and status == (args.status or status) and reason == (args.reason or reason) then
    local page = redis.call('ZRANGE', key('runs', list), args.before, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, args.limit, 'WITHSCORES')
    for i = 1, #page, 2 do found[#found + 1] = { page[i], tonumber(page[i + 1]) } end
  end
end
table.sort(found, function(a, b) return a[2] > b[2] end)
return { unpack(found, 1, math.min(#found, args.limit)) }
