-- Gives the run to a worker for one step, with all that the step needs, or says why the worker cannot have it.
local backlogs = require('lib/backlogs')
local fields = require('shared/run-fields')
local inbox = require('lib/inbox')
local jobs = require('lib/jobs')
local machine = require('lib/machine')
local obstacles = require('lib/obstacles')
local queues = require('bullmq/queues')
local runs = require('lib/runs')

local run = runs.load(args.runId)
if not run or run.job ~= args.jobId then
  if run then jobs.request(run) end
  return { kind = 'stale' }
end
if queues.lockOf(run.agent, run.job) ~= args.token then return { kind = 'lost' } end
local refusal = obstacles.first(run, args)
if refusal then return refusal end

inbox.deliver(run)
local claimed = pick(run.key, fields.claimed)
claimed.kind, claimed.wasIdle = 'claimed', run.status ~= 'running'
machine.apply(run, 'claim')
runs.set(run, 'owner', args.claimId)
claimed.length = redis.call('LLEN', key('journal', run.id))
claimed.step = run.open and redis.call('HGETALL', key('step', run.id))
claimed.choice, claimed.inBatch = backlogs.termsOf(run)
return claimed
