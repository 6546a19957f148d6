-- Takes a backlog off the stewards' list if it has no work left for them, and gives whether it did.
local state, started, total = get(key('backlog', args.name), 'state', 'fed', 'total')
local hasRows = tonumber(started or 0) < tonumber(total or 0) or exists(key('open', args.name))
if state == 'sampling' or (state == 'running' and hasRows) then return false end
if exists(key('pool', args.name)) or exists(key('batches', args.name)) then return false end
redis.call('SREM', key('tended'), args.name)
return true
