-- Stores a steward's findings, unless the backlog has been replaced or steered since the steward read it.
local uid, resumedAt = get(key('backlog', args.name), 'uid', 'resumedAt')
if uid == args.uid and resumedAt == (args.resumedAt or resumedAt) then
  redis.call('HSET', key('backlog', args.name), unpack(args.findings))
end
