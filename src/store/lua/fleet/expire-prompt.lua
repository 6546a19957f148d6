local MOST_RUNS = 1000
local served, cutoff = key('prompts-served'), now() - args.retentionMs
local oldest = redis.call('ZRANGE', served, '-inf', cutoff, 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')
local version, servedUntil = unpack(oldest)
if not version then return end

-- A run can use a prompt only if it was made while some worker had that prompt, so later runs are skipped.
local function mayBeUsed()
  local left, lastStamp = MOST_RUNS, servedUntil * 1000
  for _, list in ipairs(redis.call('HKEYS', key('counts'))) do
    if string.sub(list, 1, 2) == '*|' then
      for _, id in ipairs(redis.call('ZRANGE', key('runs', list), '-inf', lastStamp, 'BYSCORE', 'LIMIT', 0, left)) do
        local frozen = get(key('run', id), 'frozen')
        left = left - 1
        if left == 0 or (frozen and cjson.decode(frozen).version == version) then return true end
      end
    end
  end
end

if mayBeUsed() then
  redis.call('ZADD', served, now(), version)
else
  redis.call('HDEL', key('prompts'), version)
  redis.call('ZREM', served, version)
end
