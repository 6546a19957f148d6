local deadLetters = require('lib/dead-letters')
local ending = require('lib/ending')
local jobs = require('lib/jobs')
local machine = require('lib/machine')
local runs = require('lib/runs')

local run = runs.load(args.runId)
if not run or runs.hasEnded(run) or (run.job and run.job ~= args.jobId) then return end
if pcall(ending.finish, run, 'failed', 'internal_error', args.message, args.detail) then return end

-- What broke the step may break its ending too. The run must still stop, and be found.
jobs.drop(run)
runs.clear(run, 'owner')
local failure = { status = 'failed', reason = 'internal_error', message = args.message, detail = args.detail }
pcall(machine.apply, run, 'finish', failure)
if run.parent then pcall(ending.reportToParent, run) else deadLetters.add(run.id, run.agent, 'internal_error') end
