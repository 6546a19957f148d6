local queue, lease, holder = require('bullmq/queues').goals, args.lease, key('intake')
if (redis.call('GET', holder) or lease.intake) ~= lease.intake then return 'busy' end

local ids, jobs, total, leaseMs = redis.call('LRANGE', queue .. 'active', -args.mostJobs, -1), {}, 0, lease.forMs
for i = #ids, 1, -1 do
  local hash = queue .. ids[i]
  if not exists(hash) then
    redis.call('LREM', queue .. 'active', -1, ids[i])
  else
    local timestamp, scheduler, tried = get(hash, 'timestamp', 'rjk', 'intakeTries')
    local job = { id = ids[i], timestamp = timestamp, repeats = scheduler ~= false, tries = (tonumber(tried) or 0) + 1 }
    job.bytes = redis.call('HSTRLEN', hash, 'data')
    total = total + job.bytes
    -- A job that has been tried before goes alone, so that if the intake dies again, no other is suspected.
    if #jobs > 0 and (job.tries > 1 or total > args.mostBytes) then break end
    redis.call('HSET', hash, 'intakeTries', job.tries)
    redis.call('SET', hash .. ':lock', args.token, 'PX', args.lockMs)
    job.payload = job.bytes <= args.mostBytes and (get(hash, 'data') or '')
    jobs[#jobs + 1] = { map = job }
    if job.tries > 1 then leaseMs = lease.forSuspectMs break end
  end
end
if #jobs > 0 then redis.call('SET', holder, lease.intake, 'PX', leaseMs) else redis.call('DEL', holder) end
return jobs
