local backlogs = require('lib/backlogs')
local caps = require('lib/caps')

local backlog, scope = key('backlog', args.name), 'backlog:' .. args.name
local state, choice, ended = get(backlog, 'state', 'choice', 'ended')
if not state or state == 'cancelled' then return state end
-- Only the caller that has loaded all the rows passes a model `choice`, and nobody else may start a loading backlog.
if state == 'loading' and not args.choice and args.state ~= 'cancelled' then return state end

if args.choice and choice and choice ~= args.choice then
  -- The costs that were measured with one model cannot forecast another's, so they are dropped.
  for _, field in ipairs(redis.call('HKEYS', backlog)) do
    if field == 'tried' or field:match('^live:') or field:match('^batch:') then redis.call('HDEL', backlog, field) end
  end
  redis.call('DEL', key('replies', scope))
end
if args.limit then redis.call('HSET', key('cap', scope), 'limit', args.limit) end
redis.call('HDEL', backlog, 'reason', 'message', 'short', 'spellFailed', 'spellEnded')
redis.call('HSET', backlog, 'state', args.state, 'resumedAt', now(), 'endedBefore', ended or 0, unpack(args.fields))
-- Parked runs are marked for waking in this script, so that the sweeper wakes them if the caller dies.
if args.state ~= 'paused' then caps.beginWaking(scope) end
backlogs.callSteward(args.name)
return 'steered'
