local groups = require('lib/groups')
local jobs = require('lib/jobs')

for _ = 1, 500 do
  local group = jobs.requested < 500 and redis.call('SPOP', key('unbalanced'))
  if not group then break end
  groups.balance(group)
end
return exists(key('unbalanced'))
