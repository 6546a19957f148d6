local deleting = require('lib/deleting')
local runs = require('lib/runs')

local cutoff = now() - args.retentionMs
for _, id in ipairs(redis.call('ZRANGE', key('ended'), '-inf', cutoff, 'BYSCORE', 'LIMIT', 0, deleting.runsLeft + 1)) do
  local run = runs.load(id)
  if run and runs.hasEnded(run) and not deleting.delete(run) then return true end
  redis.call('ZREM', key('ended'), id)
end
