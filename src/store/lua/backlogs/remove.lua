-- Deletes some of a backlog, and gives whether more is left.
local deleting = require('lib/deleting')
local largeTexts = require('lib/large-texts')
local runs = require('lib/runs')

local name, order = args.name, key('order', args.name)
for _, id in ipairs(redis.call('LRANGE', order, 0, deleting.runsLeft - 1)) do
  local run = runs.load(args.runPrefix .. id)
  if run and not deleting.delete(run) then break end
  largeTexts.drop('run:' .. args.runPrefix .. id) -- A row has its texts before it has its run.
  redis.call('LPOP', order)
end
if exists(order) then return true end

for _, kind in ipairs({ 'backlog', 'rows', 'unfed', 'open', 'purged' }) do redis.call('UNLINK', key(kind, name)) end
for _, kind in ipairs({ 'cap', 'replies', 'parked' }) do redis.call('UNLINK', key(kind, 'backlog:' .. name)) end
redis.call('ZREM', key('backlogs'), name)
redis.call('SREM', key('tended'), name)
