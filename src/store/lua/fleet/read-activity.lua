local buckets = {}
for ago = args.count - 1, 0, -1 do
  local number = math.floor(now() / args.bucketMs) - ago
  local counters = redis.call('HGETALL', key('activity', args.bucketMs .. ':' .. number))
  buckets[#buckets + 1] = { number * args.bucketMs, counters }
end
return buckets
