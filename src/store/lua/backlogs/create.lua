local backlog = key('backlog', args.name)
if get(backlog, 'recipe') then return end
redis.call('HSET', backlog, 'uid', args.uid, 'recipe', args.recipe, 'state', 'loading', 'created', now())
redis.call('ZADD', key('backlogs'), now(), args.name)
