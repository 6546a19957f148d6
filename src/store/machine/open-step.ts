/** The part of the machine that records what becomes of the open step's calls. */
export const OPEN_STEP = /* lua */ `
local function decide(run, question, call, verdict, decision)
  local step, field = P .. 'step:' .. run.id, 'decisions:' .. call
  local earlier = redis.call('HGET', step, field)
  decision = '{"at":' .. string.format('%d', now()) .. ',' .. string.sub(decision, 2)
  redis.call('HSET', step, field, earlier and earlier .. ',' .. decision or decision)
  redis.call('HSET', P .. 'verdicts:' .. run.id, question .. ':' .. call, verdict)
  redis.call('HDEL', P .. 'pending:' .. run.id, question .. ':' .. call)
end

local function denyOverdue(run)
  local denied = false
  for _, field in ipairs(redis.call('HKEYS', P .. 'pending:' .. run.id)) do
    local call = string.match(field, '^approval:(.*)')
    local deadline = call and tonumber(redis.call('HGET', P .. 'step:' .. run.id, 'deadline:' .. call))
    if deadline and deadline <= now() then
      decide(run, 'approval', call, 'denied', '{"kind":"denied","by":null,"reason":"nobody approved it in time."}')
      denied = true
    end
  end
  return denied
end

local function closeIntent(run, call, outcome)
  if redis.call('HDEL', P .. 'step:' .. run.id, 'intent:' .. call) == 0 then return false end
  if outcome then redis.call('HSET', P .. 'step:' .. run.id, 'outcome:' .. call, outcome) end
  redis.call('HDEL', P .. 'pending:' .. run.id, 'outcome_unknown:' .. call)
  return true
end

-- The call is about to run again, so what a person has found out about it so far no longer holds.
local function withdrawQuestion(run, call)
  if redis.call('HDEL', P .. 'step:' .. run.id, 'questioned:' .. call) == 0 then return end
  redis.call('HINCRBY', P .. 'step:' .. run.id, 'reruns:' .. call, 1)
  redis.call('HDEL', P .. 'pending:' .. run.id, 'outcome_unknown:' .. call)
end

-- The write did not happen, unless its result has come in meanwhile.
local function forgetWrite(run, call, key)
  local state, uid = unpack(redis.call('HMGET', P .. 'write:' .. key, 'state', 'uid'))
  if state == 'begun' and uid == run.uid then redis.call('DEL', P .. 'write:' .. key) end
  closeIntent(run, call)
end`;
