require('lib/room').need()
local length = redis.call('LLEN', key('staged', args.id))
if length < args.length then error(redis.error_reply('LOST the rows read so far have expired')) end
if length == args.length then redis.call('RPUSH', key('staged', args.id), unpack(args.entries)) end
redis.call('EXPIRE', key('staged', args.id), 3600)
