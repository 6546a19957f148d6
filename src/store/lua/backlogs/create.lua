if get(key('backlog', args.name), 'recipe') then return end
redis.call('HSET', key('backlog', args.name), 'uid', args.uid, 'recipe', args.recipe, 'state', 'loading', 'created', now())
redis.call('ZADD', key('backlogs'), now(), args.name)
