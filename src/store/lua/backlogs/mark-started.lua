local unstarted = key('unfed', args.name)
for _, id in ipairs(args.rowIds) do
  if redis.call('LINDEX', unstarted, 0) == id then redis.call('LPOP', unstarted) end
end
