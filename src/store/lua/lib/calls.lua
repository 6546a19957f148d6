-- What becomes of the calls of a run's open step: people's decisions, and the intents of writes.
local calls = {}

-- `question` is `approval` or `outcome_unknown`. Two decisions are the same if their `verdict` is.
function calls.decide(run, question, call, verdict, decision)
  local step, field = key('step', run.id), 'decisions:' .. call
  local earlier = get(step, field)
  decision.at = now()
  redis.call('HSET', step, field, (earlier and earlier .. ',' or '') .. cjson.encode(decision))
  redis.call('HSET', key('verdicts', run.id), question .. ':' .. call, verdict)
  redis.call('HDEL', key('pending', run.id), question .. ':' .. call)
end

-- Denies the calls whose time for approval has run out, and says whether there were any.
function calls.denyOverdue(run)
  local denied = false
  for _, field in ipairs(redis.call('HKEYS', key('pending', run.id))) do
    local call = string.match(field, '^approval:(.*)')
    local deadline = call and tonumber((get(key('step', run.id), 'deadline:' .. call)))
    if deadline and deadline <= now() then
      local denial = { kind = 'denied', by = cjson.null, reason = 'nobody approved it in time.' }
      calls.decide(run, 'approval', call, 'denied', denial)
      denied = true
    end
  end
  return denied
end

-- Numbers the times that a call has run, as people see them, so that an answer about one is not applied to the next.
function calls.attemptOf(id, call)
  local decisions, reruns = get(key('step', id), 'decisions:' .. call, 'reruns:' .. call)
  local attempt = 1 + (reruns or 0)
  for _, decision in ipairs(cjson.decode('[' .. (decisions or '') .. ']')) do
    if decision.kind == 'not_happened' then attempt = attempt + 1 end
  end
  return attempt
end

-- The call is about to run again, so what a person has found out about it so far no longer holds.
function calls.withdrawQuestion(run, call)
  if redis.call('HDEL', key('step', run.id), 'questioned:' .. call) == 0 then return end
  redis.call('HINCRBY', key('step', run.id), 'reruns:' .. call, 1)
  redis.call('HDEL', key('pending', run.id), 'outcome_unknown:' .. call)
end

-- Deletes the mark that a call's write has begun, and saves its outcome. Gives false if there was no such mark.
function calls.closeIntent(run, call, outcome)
  if redis.call('HDEL', key('step', run.id), 'intent:' .. call) == 0 then return false end
  if outcome then redis.call('HSET', key('step', run.id), 'outcome:' .. call, outcome) end
  redis.call('HDEL', key('pending', run.id), 'outcome_unknown:' .. call)
  return true
end

-- Lets a write that did not happen begin again. The ledger keeps its entry if a result has come in meanwhile.
function calls.forgetWrite(run, call, writeKey)
  local state, uid = get(key('write', writeKey), 'state', 'uid')
  if state == 'begun' and uid == run.uid then redis.call('DEL', key('write', writeKey)) end
  calls.closeIntent(run, call)
end

return calls
