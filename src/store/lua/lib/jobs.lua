-- A run names the one job that may act on it. Any other job of that run is stale, and does nothing.
local queues = require('bullmq/queues')

-- Priorities. Started runs go first, or their prompt caches would expire while they queued.
local jobs = { CONTINUATION = 0, NEW_GOAL = 1, BEHIND_NEW_GOALS = 2, requested = 0 }

-- Adds the job that the run names, unless it is there.
function jobs.request(run)
  if not run.job then return end
  jobs.requested = jobs.requested + 1
  local data = { run = run.id, step = run.open and run.steps or run.steps + 1 }
  queues.add(run.agent, run.job, data, tonumber(run.priority), run.due)
end

-- Asks the sweeper to make sure, shortly after that time, that the run's job is there and is no longer delayed.
function jobs.checkAt(run, time)
  redis.call('ZADD', key('unconfirmed'), time, run.id)
end

-- Gives the run a new job. Its id is new at every hand-over, since BullMQ silently drops a job whose id it has seen.
function jobs.assign(run, priority, due)
  if run.job and run.due > 0 then queues.withdrawDelayed(run.agent, run.job) end
  run.turn = run.turn + 1
  run.job, run.due = run.uid .. '-' .. run.turn, due or 0
  run.priority = (run.bulk or run.backlog) and priority + jobs.BEHIND_NEW_GOALS or priority
  redis.call('HSET', run.key, 'turn', run.turn, 'job', run.job, 'priority', run.priority, 'due', run.due)
  jobs.checkAt(run, due or now())
  jobs.request(run)
end

function jobs.drop(run)
  if run.job and run.due > 0 then queues.withdrawDelayed(run.agent, run.job) end
  run.job = nil
  redis.call('HDEL', run.key, 'job', 'priority', 'due')
  redis.call('ZREM', key('unconfirmed'), run.id)
  redis.call('ZREM', key('confirmed'), run.id)
end

return jobs
