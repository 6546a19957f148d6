-- Gives whether some children have only been marked, and have yet to be ended.
local ending = require('lib/ending')
local operations = require('lib/operations')
local runs = require('lib/runs')

local run = runs.load(args.runId)
if not run or operations.isResent() then return false end
if runs.hasEnded(run) then
  ending.cancelChildren(run, 'Its parent was cancelled.')
else
  operations.remember()
  runs.clear(run, 'resume')
  if not ending.interrupt(run, args.message) then ending.finish(run, 'cancelled', 'cancelled', args.message) end
end
return exists(key('cancelling'))
