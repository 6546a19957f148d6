-- Corrects the fleet's copy of the token buckets by the rate-limit headers of one answer.
local buckets = require('lib/buckets')

local BY_SECOND_MS = 600000
local pace, call, hadRoom = buckets.pace, args.call, true
for i, seen in ipairs(call.limits) do
  if seen ~= cjson.null then
    local bucket, ticket, load = pace.buckets[i], call.ticket and call.ticket[i], call.load[i]
    local least, most = seen.remaining - (i > 1 and buckets.ROUNDING[i] or 0), seen.remaining + buckets.ROUNDING[i]
    hadRoom = hadRoom and least >= load
    if not bucket then
      bucket = { level = seen.remaining, peak = 0, fixes = 0, unseen = 0 }
      pace.buckets[i] = bucket
    elseif not ticket then
      buckets.correct(bucket, math.min(-load, most - bucket.level))
    else
      local expected = ticket.expected + bucket.fixes + (call.refused and load or 0)
      -- Calls that were booked earlier may reach the API later, and output is counted as it is written.
      local surplus = least - expected - ticket.unseen - (i == buckets.OUTPUT and load or 0)
      buckets.correct(bucket, expected > most and seen.remaining - expected or math.max(surplus, 0))
      if i ~= buckets.OUTPUT then buckets.markSeen(bucket, load) end
    end
    bucket.perMinute = seen.perMinute
    bucket.peak = math.min(math.max(bucket.peak, seen.remaining), seen.perMinute)
  end
end
-- A call that is refused with room to spare shows that the minute's allowance is being enforced in smaller parts.
if call.refused and hadRoom then pace.bySecond = now() + BY_SECOND_MS end
buckets.save()
