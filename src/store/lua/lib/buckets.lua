-- The fleet's copy of one model's token buckets, refilled up to now. `limits/pacing.ts` describes `buckets.pace`.
local FADE_MS = 300000
local NO_PACE = '{"buckets":[false,false,false],"at":0,"bySecond":0}'

-- Headers give tokens to the nearest thousand, and requests rounded down.
local buckets = { ROUNDING = { 1, 500, 500 }, OUTPUT = 3 }
local pace = cjson.decode(redis.call('GET', key('pace', args.model)) or NO_PACE)
buckets.pace = pace

function buckets.perMs(bucket)
  return bucket.perMinute / 60000
end

function buckets.size(bucket)
  return math.max(pace.bySecond > now() and 0 or bucket.peak, 1000 * buckets.perMs(bucket))
end

-- How much a call must leave in the bucket, since calls reach the API out of order and others may use the account.
-- Output needs a smaller margin, because the API counts it only after it has accepted the call.
function buckets.margin(bucket, i)
  local ms = i == buckets.OUTPUT and 250 or 500
  return math.max(ms * buckets.perMs(bucket), buckets.size(bucket) / 40, i > 1 and buckets.ROUNDING[i] or 0)
end

function buckets.correct(bucket, amount)
  bucket.level, bucket.fixes = bucket.level + amount, bucket.fixes + amount
end

function buckets.markSeen(bucket, amount)
  bucket.unseen = math.max(bucket.unseen - amount, 0)
end

function buckets.save()
  redis.call('SET', key('pace', args.model), cjson.encode(pace), 'EX', 3600)
end

if pace.next and pace.next.expires < now() then pace.next = nil end
for i, bucket in ipairs(pace.buckets) do
  if bucket then
    local most = math.max(buckets.size(bucket), buckets.margin(bucket, i) + (pace.next and pace.next.load[i] or 0))
    local elapsed = math.max(now() - pace.at, 0)
    bucket.level = math.min(bucket.level + elapsed * buckets.perMs(bucket), most)
    -- `unseen` is booked load that no header has shown yet. It decays, since a dead worker never reports its calls.
    bucket.unseen = bucket.unseen * math.exp(-elapsed / FADE_MS)
  end
end
pace.at = now()

return buckets
