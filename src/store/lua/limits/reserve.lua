-- Sets a call's worst case aside in each of its caps, at the largest size that they all allow.
local caps = require('lib/caps')
local runs = require('lib/runs')

local run, call = runs.loadClaimed(args.runId, args.claimId), args.call
if not run then return 'fenced' end
local earlier = caps.readReservation(args.id)
if earlier then return { kind = 'reserved', tokens = earlier.tokens, passes = earlier.passes } end
caps.loseReservation(run)

local function tokensFor(money, passes)
  return math.floor((money - call.input - passes) / math.max(call.perToken, 1e-9))
end

local tokens, passes, inUse, scopes = call.tokens, call.passes, false, {}
for i, cap in ipairs(args.caps) do
  scopes[i] = cap.scope
  if cap.startMs then caps.openPeriod(cap) end
  local limit, spent, lost, reserved = get(key('cap', cap.scope), 'limit', 'spent', 'lost', 'reserved')
  local left = cap.unlimited and math.huge or (cap.limit or limit or 0) - (spent or 0) - (lost or 0)
  reserved = tonumber(reserved) or 0
  if tokensFor(left, call.leastPasses) < call.leastTokens then
    if cap.parks then redis.call('SADD', key('parked', cap.scope), run.id) end
    -- When a period ends, its parked runs wake by their own jobs, so nothing empties the set, and it must expire.
    if cap.startMs then redis.call('PEXPIRE', key('parked', cap.scope), 2 * (cap.endMs - cap.startMs), 'NX') end
    return { kind = 'spent', index = i - 1 }
  end
  local affordable = tokensFor(left - reserved, passes)
  -- With no other reservation open, a call may take all that is left. Else it shrinks to the usual size, or waits.
  if affordable < tokens and reserved == 0 and passes == 0 then
    tokens = affordable
  elseif affordable < tokens and reserved == 0 then
    -- The reply and the server tools' further uses share what is spare.
    tokens = math.min(tokens, math.max(math.floor(tokensFor(left, call.leastPasses) / 2), call.leastTokens))
    passes = math.min(passes, math.floor(left - call.input - tokens * call.perToken))
  elseif affordable < tokens then
    if call.leastIsUsual and affordable >= call.leastTokens then tokens = call.leastTokens else inUse = true end
  end
end
if inUse then return { kind = 'in_use' } end

local amount = math.ceil(call.input + passes + tokens * call.perToken)
for _, scope in ipairs(scopes) do redis.call('HINCRBY', key('cap', scope), 'reserved', amount) end
redis.call('HSET', key('reservations'), args.id, cjson.encode({
  amount = string.format('%d', amount), scopes = scopes, run = run.id, uid = run.uid,
  tokens = tokens, passes = passes > 0 and passes or nil,
}))
runs.set(run, 'reservation', args.id)
return { kind = 'reserved', tokens = tokens, passes = passes }
