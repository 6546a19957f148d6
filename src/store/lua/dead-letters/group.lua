local deadLetters = require('lib/dead-letters')

local groups = {}
for i, group in ipairs(redis.call('SMEMBERS', key('dead-groups'))) do
  local index = key('dead', group)
  local first, last = redis.call('ZRANGE', index, 0, 0, 'WITHSCORES'), redis.call('ZRANGE', index, -1, -1, 'WITHSCORES')
  groups[i] = { redis.call('ZCARD', index), first[2], deadLetters.read(last[1], last[2], -1) }
end
return groups
