local ending = require('lib/ending')
local runs = require('lib/runs')

while ending.childrenLeft > 0 do
  local id = redis.call('SPOP', key('cancelling'))
  if not id then return false end
  ending.childrenLeft = ending.childrenLeft - 1
  local run = runs.load(id)
  if run and run.cancel and not ending.interrupt(run, run.cancel) then ending.finishCancelled(run) end
end
return true
