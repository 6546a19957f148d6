-- BullMQ's own listing would also fetch every goal and context.
local schedulers = require('bullmq/queues').goals .. 'repeat'
local all, rows = redis.call('ZRANGE', schedulers, 0, -1, 'WITHSCORES'), {}
for i = 1, #all, 2 do
  local row = pick(schedulers .. ':' .. all[i], { 'pattern', 'tz' })
  row.id, row.nextMs, row.hasJob = all[i], all[i + 1], exists(schedulers .. ':' .. all[i] .. ':' .. all[i + 1])
  rows[#rows + 1] = { map = row }
end
return rows
