local activity = {}

-- Adds to a counter of this minute and of this hour. Readers look back 60 buckets at most, so older ones expire.
function activity.add(field, amount)
  for _, bucketMs in ipairs({ 60000, 3600000 }) do
    local bucket = key('activity', bucketMs .. ':' .. math.floor(now() / bucketMs))
    redis.call('HINCRBYFLOAT', bucket, field, amount)
    redis.call('PEXPIRE', bucket, 61 * bucketMs)
  end
end

return activity
