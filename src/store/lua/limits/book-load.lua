local buckets = require('lib/buckets')

local LARGE_MS, PLACE_KEPT_MS = 400, 5000
local pace, load, caller = buckets.pace, args.load, args.caller
-- `pace.next` is a large call that waits. Room is kept for it, or small calls would starve it.
local isBehind = pace.next and pace.next.uid ~= caller.uid and pace.next.rank >= caller.rank
local waitMs, isLarge, ticket = 0, false, nil
for i, bucket in ipairs(pace.buckets) do
  if bucket then
    -- A call that needs more than a minute's allowance would wait for ever, so it goes once that much is there.
    local need = math.min(load[i] + buckets.margin(bucket, i), bucket.perMinute) + (isBehind and pace.next.load[i] or 0)
    waitMs = math.max(waitMs, math.ceil((need - bucket.level) / buckets.perMs(bucket)))
    isLarge = isLarge or load[i] > LARGE_MS * buckets.perMs(bucket)
  end
end

if waitMs <= caller.patienceMs then
  if pace.next and pace.next.uid == caller.uid then pace.next = nil end
  ticket = { false, false, false }
  for i, bucket in ipairs(pace.buckets) do
    if bucket then
      -- A bucket that fills while the call waits for another keeps no more than its size.
      local level = math.min(bucket.level + waitMs * buckets.perMs(bucket), buckets.size(bucket))
      ticket[i] = { expected = level - load[i] - bucket.fixes, unseen = bucket.unseen }
      bucket.level, bucket.unseen = bucket.level - load[i], bucket.unseen + load[i]
    end
  end
elseif isLarge and not isBehind then
  pace.next = { uid = caller.uid, rank = caller.rank, load = load, expires = now() + PLACE_KEPT_MS }
end
buckets.save()
return cjson.encode({ waitMs = waitMs, ticket = ticket })
