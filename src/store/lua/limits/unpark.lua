local caps = require('lib/caps')
local runs = require('lib/runs')
local waiting = require('lib/waiting')

if args.scope then caps.beginWaking(args.scope) end
for _, id in ipairs(redis.call('SPOP', key('waking'), 200)) do
  local run = runs.load(id)
  if run and not runs.hasEnded(run) then waiting.wake(run) end
end
return exists(key('waking'))
