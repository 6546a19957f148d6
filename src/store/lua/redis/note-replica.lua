local state = 'online'
if not args.isOnline then
  local before = redis.call('GET', key('replica'))
  local since = tonumber(before) or now()
  state = (before == 'gone' or now() - since >= args.graceMs) and 'gone' or string.format('%d', since)
end
redis.call('SET', key('replica'), state)
return state
