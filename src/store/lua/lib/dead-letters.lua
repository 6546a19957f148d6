-- A failed run is a dead letter by being in these indexes. Any other kind also has a hash, with its payload.
local largeTexts = require('lib/large-texts')
local runs = require('lib/runs')

local deadLetters = {}

local function indexesOf(agent, reason)
  local ofAgent, ofAll = key('dead', agent .. '|'), key('dead', '*|')
  return { ofAgent .. reason, ofAgent .. '*', ofAll .. reason, ofAll .. '*' }
end

function deadLetters.add(id, agent, reason)
  local stamp = runs.stamp()
  for _, index in ipairs(indexesOf(agent, reason)) do redis.call('ZADD', index, stamp, id) end
  redis.call('SADD', key('dead-groups'), agent .. '|' .. reason)
end

function deadLetters.remove(id, agent, reason)
  local indexes, removed = indexesOf(agent, reason), 0
  for _, index in ipairs(indexes) do removed = redis.call('ZREM', index, id) end
  if not exists(indexes[1]) then redis.call('SREM', key('dead-groups'), agent .. '|' .. reason) end
  return removed == 1
end

-- Takes the hash's other fields after `reason`. Gives false if the dead letter is there already.
function deadLetters.addWithPayload(id, kind, agent, reason, ...)
  if exists(key('letter', id)) then return false end
  redis.call('HSET', key('letter', id), 'kind', kind, 'agent', agent, 'reason', reason, ...)
  deadLetters.add(id, agent, reason)
  return true
end

function deadLetters.removeWithPayload(id)
  local agent, reason = get(key('letter', id), 'agent', 'reason')
  if not agent then return false end
  deadLetters.remove(id, agent, reason)
  redis.call('UNLINK', key('letter', id))
  largeTexts.drop('letter:' .. id)
  return true
end

-- The payload is left out if it has more than `payloadBytes`.
function deadLetters.read(id, stamp, payloadBytes)
  local hash = key('letter', id)
  local letter = pick(exists(hash) and hash or key('run', id), { 'kind', 'agent', 'reason', 'message', 'preview' })
  letter.id, letter.stamp = id, tonumber(stamp)
  letter.payload = redis.call('HSTRLEN', hash, 'payload') <= payloadBytes and get(hash, 'payload')
  return { map = letter }
end

return deadLetters
