-- Records one event of an attempt at a tool that has limits. For `asks` it gives 'taken' if the attempt may start, the
-- milliseconds until the rate limit has room, or 0 if all the tool's slots are in use.
local slots, starts, tool = key('tool-slots', args.tool.name), key('tool-starts', args.tool.name), args.tool
local max, perMs = tool.rateLimit and tool.rateLimit.max, tool.rateLimit and tool.rateLimit.perMs

local function addAndKeep(set, score, keptMs)
  redis.call('ZADD', set, score, args.id)
  if redis.call('PTTL', set) <= keptMs then redis.call('PEXPIRE', set, keptMs + 1) end
end

if args.event == 'began' then return addAndKeep(starts, now(), perMs) end
if args.event == 'runs' then return addAndKeep(slots, now() + args.leaseMs, args.leaseMs) end
if args.event ~= 'asks' then
  redis.call('ZREM', slots, args.id)
  if args.event == 'unused' then redis.call('ZREM', starts, args.id) end
  return
end

if max and not redis.call('ZSCORE', starts, args.id) then
  redis.call('ZREMRANGEBYSCORE', starts, '-inf', now() - perMs - 1)
  local blocker = redis.call('ZRANGE', starts, -max, -max, 'WITHSCORES')[2]
  if blocker then return blocker + perMs + 1 - now() end
end
if tool.concurrency then
  redis.call('ZREMRANGEBYSCORE', slots, '-inf', now())
  if not redis.call('ZSCORE', slots, args.id) and redis.call('ZCARD', slots) >= tool.concurrency then return 0 end
  addAndKeep(slots, now() + args.leaseMs, args.leaseMs)
end
if max then addAndKeep(starts, now(), perMs) end
return 'taken'
