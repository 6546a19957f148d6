local activity = {}

-- Counts in this minute's bucket and this hour's. Each outlasts the 60 buckets that can be asked for.
function activity.add(field, amount)
  for _, bucketMs in ipairs({ 60000, 3600000 }) do
    local bucket = key('activity', bucketMs .. ':' .. math.floor(now() / bucketMs))
    redis.call('HINCRBYFLOAT', bucket, field, amount)
    redis.call('PEXPIRE', bucket, 61 * bucketMs)
  end
end

return activity
