local head = pick(key('run', args.runId), { 'status', 'reason', 'steps' })
if not head.status then return nil end
head.length, head.step = redis.call('LLEN', key('journal', args.runId)), redis.call('HGETALL', key('step', args.runId))
return head
