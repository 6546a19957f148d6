local deleting = require('lib/deleting')
local runs = require('lib/runs')

local ids = redis.call('ZRANGE', key('ended'), '-inf', now() - args.retentionMs, 'BYSCORE', 'LIMIT', 0, deleting.runsLeft + 1)
for _, id in ipairs(ids) do
  local run = runs.load(id)
  if run and runs.hasEnded(run) and not deleting.delete(run) then return true end
  redis.call('ZREM', key('ended'), id)
end
