local buckets = require('lib/buckets')

local call = args.call
for i, bucket in ipairs(buckets.pace.buckets) do
  if bucket then
    buckets.correct(bucket, call.load[i] - call.used[i])
    if call.ticket and (i == buckets.OUTPUT or not call.observed) then buckets.markSeen(bucket, call.load[i]) end
  end
end
buckets.save()
