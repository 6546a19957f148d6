local found = tonumber(redis.call('GET', key('format')))
if found and found >= args.format then return 'current' end
for _, info in ipairs(require('lib/workers').live()) do
  if (cjson.decode(info).format or 1) < args.format then return 'mixed' end
end
redis.call('SET', key('format'), args.format)
return found and 'raised' or 'current'
