/** The part of the machine that keeps the indexes of dead letters. */
export const DEAD = /* lua */ `
local function deadLetterKeys(agent, reason)
  return { P .. 'dead:' .. agent .. '|' .. reason, P .. 'dead:' .. agent .. '|*', P .. 'dead:*|' .. reason, P .. 'dead:*|*' }
end

local function addDeadLetter(id, agent, reason)
  local at = stamp()
  for _, key in ipairs(deadLetterKeys(agent, reason)) do redis.call('ZADD', key, at, id) end
  redis.call('SADD', P .. 'dead-groups', agent .. '|' .. reason)
end

local function removeDeadLetter(id, agent, reason)
  local keys, removed = deadLetterKeys(agent, reason), 0
  for _, key in ipairs(keys) do removed = redis.call('ZREM', key, id) end
  if redis.call('EXISTS', keys[1]) == 0 then redis.call('SREM', P .. 'dead-groups', agent .. '|' .. reason) end
  return removed == 1
end`;
