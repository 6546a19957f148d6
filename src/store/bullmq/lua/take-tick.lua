local runs = require('lib/runs')

local lastAt, last = string.match(get(key('last-ticks'), args.schedule) or '', '^(%d+) (.+)')
if last == args.runId then return 'taken' end
if last and args.dueAt <= tonumber(lastAt) then return 'made_up' end
local run = last and runs.load(last)
if run and run.status == 'queued' and run.steps == 0 then return 'piling_up' end
redis.call('HSET', key('last-ticks'), args.schedule, args.takenAt .. ' ' .. args.runId)
return 'taken'
