-- A client sends a command again when its connection drops before the reply, so each carries a random id,
-- by which a script that must not be applied twice knows it.
local operations = {}

function operations.isResent()
  return exists(key('operation', args.operation))
end

function operations.remember()
  redis.call('SET', key('operation', args.operation), 1, 'PX', 60000)
end

return operations
