local activity = require('lib/activity')
local caps = require('lib/caps')
local operations = require('lib/operations')

if operations.isResent() then return end
operations.remember()
caps.openPeriod(args.day)
redis.call('HINCRBY', key('cap', args.day.scope), 'spent', args.spent)
redis.call('HINCRBY', key('cap', args.day.scope), 'lost', args.lost)
for series, amount in pairs(args.counters) do redis.call('HINCRBYFLOAT', key('meters'), series, amount) end
for field, amount in pairs(args.activity) do activity.add(field, amount) end
