local ending = require('lib/ending')
local operations = require('lib/operations')
local runs = require('lib/runs')

local run = runs.load(args.runId)
if not run then return 'not_found' end
if operations.isResent() then return 'redriven' end
if run.status ~= 'failed' then return run.status end
if run.parent then return 'child' end
if get(run.key, 'deleting') then return 'deleting' end

operations.remember()
if args.maxUsd then runs.set(run, 'redrivenUsd', args.maxUsd) end
if args.bulk then runs.set(run, 'bulk', 1) end
if args.restart then
  runs.set(run, 'restart', 1)
  ending.abandonStep(run)
end
ending.reopen(run)
return 'redriven'
