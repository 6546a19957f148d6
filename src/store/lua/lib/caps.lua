-- What is spent under each cap, in billionths of a dollar. `limits/reserve.lua` opens a reservation; this closes it.
local runs = require('lib/runs')
local waiting = require('lib/waiting')

local caps = {}

local HOUR_MS = 3600000

function caps.openPeriod(period)
  local cap, usd = key('cap', period.scope), 0
  if redis.call('HSETNX', cap, 'opened', 1) == 0 then return end
  redis.call('PEXPIRE', cap, period.endMs - period.startMs + 39 * 24 * HOUR_MS)
  if not period.isFleets then return end
  -- Format 1 kept the fleet's total only while a daily cap was set, so it starts from the hourly activity.
  for hour = period.startMs / HOUR_MS, period.endMs / HOUR_MS - 1 do
    usd = usd + (get(key('activity', HOUR_MS .. ':' .. hour), 'costUsd') or 0)
  end
  redis.call('HSET', cap, 'spent', string.format('%d', math.max(usd * 1e9, get(cap, 'spent') or 0)))
end

function caps.readReservation(id)
  local stored = get(key('reservations'), id)
  return stored and cjson.decode(stored)
end

-- Closes a reservation, and gives it if it was open. With no `lost`, all of it that was not spent counts as lost.
function caps.settle(id, spent, lost)
  local reservation = caps.readReservation(id)
  if not reservation then return nil end
  redis.call('HDEL', key('reservations'), id)
  for _, scope in ipairs(reservation.scopes) do
    local cap = key('cap', scope)
    if exists(cap) then
      redis.call('HINCRBY', cap, 'reserved', 0 - reservation.amount)
      redis.call('HINCRBY', cap, 'spent', spent)
      if lost ~= 0 then redis.call('HINCRBY', cap, 'lost', lost or math.max(reservation.amount - spent, 0)) end
    end
  end
  local run = reservation.charged and runs.load(reservation.run)
  if run and run.uid == reservation.uid then
    redis.call('HINCRBYFLOAT', run.key, 'childrenUsd', spent / 1e9)
    if not runs.hasEnded(run) then waiting.wake(run) end
  end
  return reservation
end

-- As `settle`, for a call whose cost is known. It also adds to the sums from which TypeScript makes its forecasts.
function caps.settleCall(id, cost)
  local reservation = caps.settle(id, cost.spent, cost.lost)
  if not reservation then return nil end
  if cost.reply then
    local replies, tokens = key('replies', cost.reply.group), cost.reply.tokens
    for field, amount in pairs({ n = 1, sum = tokens, squares = tokens ^ 2 }) do
      redis.call('HINCRBY', replies, field, amount)
    end
    if cost.reply.input then redis.call('HSET', replies, 'input', cost.reply.input, 'perToken', cost.reply.perToken) end
  end
  local uid, root = get(key('run', reservation.run), 'uid', 'root')
  local row = key('run', root or reservation.run)
  if uid == reservation.uid and get(row, 'backlog') then
    redis.call('HINCRBY', row, 'row:spent', cost.spent)
    for name, amount in pairs(cost.live or {}) do redis.call('HINCRBY', row, 'row:' .. name, amount) end
  end
  return reservation
end

-- Counts the run's open reservation as lost: its worker died, or a fail-over lost its settling, so it may be spent.
function caps.loseReservation(run)
  local id = get(run.key, 'reservation')
  if id then caps.settle(id, 0) end
end

-- Books money that none of the run's steps will count as if its sub-agents had spent it. Making sure that the field
-- `children` exists has each later step read that sum.
local function spendOutsideSteps(id, uid, field, amount)
  redis.call('HINCRBY', key('cap', 'children:' .. uid), field, amount)
  redis.call('HINCRBY', key('run', id), 'children', 0)
end

-- Counts an open reservation against its run's own limit, and shows it in that run's cost once it is settled.
function caps.chargeToRun(id)
  local reservation = caps.readReservation(id)
  if not reservation or reservation.charged then return end
  if get(key('run', reservation.run), 'uid') ~= reservation.uid then return end
  spendOutsideSteps(reservation.run, reservation.uid, 'reserved', reservation.amount)
  table.insert(reservation.scopes, 'children:' .. reservation.uid)
  reservation.charged = true
  redis.call('HSET', key('reservations'), id, cjson.encode(reservation))
end

-- A run that ends while its call is in a batch, or before it has read the answer, still pays for that call.
function caps.chargeAbandonedRequest(run)
  local request, answer = get(run.key, 'request', 'answer')
  if not request or request == '' then return end
  if not answer or answer == '' then return caps.chargeToRun(request) end
  local isJson, read = pcall(cjson.decode, answer)
  local usd = isJson and read.reply and tonumber(read.reply.costUsd)
  if not usd then return end
  spendOutsideSteps(run.id, run.uid, 'spent', math.ceil(usd * 1e9))
  redis.call('HINCRBYFLOAT', run.key, 'childrenUsd', usd)
end

-- Moves a scope's parked runs to the set `waking`, so that a run that parks again at once is not woken in a loop.
function caps.beginWaking(scope)
  local parked, waking = key('parked', scope), key('waking')
  if not exists(parked) then return end
  if redis.call('RENAMENX', parked, waking) == 1 then return redis.call('PERSIST', waking) end
  redis.call('SUNIONSTORE', waking, waking, parked)
  redis.call('UNLINK', parked)
end

return caps
