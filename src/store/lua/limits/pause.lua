-- An agent's own flag outranks that of `*`, so one agent can be resumed while the rest stay paused.
if not args.agent then redis.call('DEL', key('paused')) end
redis.call('HSET', key('paused'), args.agent or '*', args.paused and 1 or 0)
