-- A text that a script has kept no longer expires.
if redis.call('PTTL', key('text', args.reference)) >= 0 then redis.call('UNLINK', key('text', args.reference)) end
