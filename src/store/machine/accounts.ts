/** The part of the machine that keeps the books of caps and backlogs as runs change. */
export const ACCOUNTS = /* lua */ `
-- Money that no step of a run will count is kept with that of its sub-agents, which each of its steps reads.
local function spendElsewhere(id, uid, field, amount)
  redis.call('HINCRBY', P .. 'cap:children:' .. uid, field, amount)
  redis.call('HINCRBY', P .. 'run:' .. id, 'children', 0)
end

-- Has an open reservation count against its run's own limit, and show in that run's cost once it is settled.
local function chargeToRun(id)
  local stored = redis.call('HGET', P .. 'reservations', id)
  local reservation = stored and cjson.decode(stored)
  if not reservation or reservation.charged then return end
  if redis.call('HGET', P .. 'run:' .. reservation.run, 'uid') ~= reservation.uid then return end
  spendElsewhere(reservation.run, reservation.uid, 'reserved', reservation.amount)
  table.insert(reservation.scopes, 'children:' .. reservation.uid)
  reservation.charged = true
  redis.call('HSET', P .. 'reservations', id, cjson.encode(reservation))
end

-- A run that ends while its call is in a batch, or before it has read the answer, still pays for that call.
local function abandonRequest(run)
  if not run.backlog then return end
  local request, answer = unpack(redis.call('HMGET', run.key, 'request', 'answer'))
  if not request or request == '' then return end
  if not answer or answer == '' then return chargeToRun(request) end
  local isJson, read = pcall(cjson.decode, answer)
  local usd = isJson and read.reply and tonumber(read.reply.costUsd)
  if not usd then return end
  spendElsewhere(run.id, run.uid, 'spent', math.ceil(usd * 1e9))
  redis.call('HINCRBYFLOAT', run.key, 'childrenUsd', usd)
end

-- Closes a reservation, once. An infinite loss stands for all that was reserved.
local function settle(id, spent, lost)
  local stored = redis.call('HGET', P .. 'reservations', id)
  if not stored then return nil end
  redis.call('HDEL', P .. 'reservations', id)
  local reservation = cjson.decode(stored)
  local amount = tonumber(reservation.amount)
  if lost == math.huge then lost = math.max(amount - spent, 0) end
  for _, scope in ipairs(reservation.scopes) do
    local cap = P .. 'cap:' .. scope
    if redis.call('EXISTS', cap) == 1 then
      redis.call('HINCRBY', cap, 'reserved', 0 - amount)
      redis.call('HINCRBY', cap, 'spent', spent)
      if lost > 0 then redis.call('HINCRBY', cap, 'lost', lost) end
    end
  end
  local run = reservation.charged and load(reservation.run)
  if run and run.uid == reservation.uid then
    redis.call('HINCRBYFLOAT', run.key, 'childrenUsd', spent / 1e9)
    if not hasEnded(run) then wake(run) end
  end
  return reservation
end

-- One that outlived its worker, or whose settling a fail-over has lost, stands for a call that may have been made.
local function loseReservation(run)
  local id = redis.call('HGET', run.key, 'reservation')
  if id then settle(id, 0, math.huge) end
end

-- The runs are moved aside first, so that one that parks again at once is not woken again.
local function beginWaking(scope)
  local parked, waking = P .. 'parked:' .. scope, P .. 'waking'
  if redis.call('EXISTS', parked) == 0 then return end
  if redis.call('RENAMENX', parked, waking) == 1 then return redis.call('PERSIST', waking) end
  redis.call('SUNIONSTORE', waking, waking, parked)
  redis.call('UNLINK', parked)
end

local function tend(backlog)
  redis.call('SADD', P .. 'tended', backlog)
  redis.call('PUBLISH', P .. 'tended', backlog)
end

local function learnFromRow(key, row)
  local mode = row.batched and 'batch:' or 'live:'
  -- The very first row paid to fill the cache, so the second takes its place.
  if mode == 'live:' and redis.call('HINCRBY', key, 'live:seen', 1) == 2 then
    redis.call('HDEL', key, 'live:rows', 'live:spent', 'live:squares', 'live:ms', 'live:calls', 'live:cold', 'live:warm')
  end
  redis.call('HINCRBY', key, mode .. 'rows', 1)
  redis.call('HINCRBY', key, mode .. 'spent', row.spent or 0)
  if row.batched then return end
  redis.call('HINCRBYFLOAT', key, 'live:squares', ((row.spent or 0) / 1e9) ^ 2)
  for _, name in ipairs({ 'ms', 'calls', 'cold', 'warm' }) do redis.call('HINCRBY', key, mode .. name, row[name] or 0) end
end

-- A bad spell lasts for as long as more than four in five of its rows have failed.
local function pauseIfFailing(key, run, message)
  local FIRST_ROWS, FEWEST = 5, 20
  local state, failed, ended, running, liveRows, batchRows =
    unpack(redis.call('HMGET', key, 'state', 'spellFailed', 'spellEnded', 'runs|running|', 'live:rows', 'batch:rows'))
  local hasFailed = run.status == 'failed' or run.status == 'refused'
  failed, ended = (failed or 0) + (hasFailed and 1 or 0), (ended or 0) + 1
  if 5 * failed <= 4 * ended then return redis.call('HDEL', key, 'spellFailed', 'spellEnded') end
  redis.call('HSET', key, 'spellFailed', failed, 'spellEnded', ended)

  -- Failures come back sooner than answers, so they must also outnumber the rows that are still running.
  local enough = math.max((liveRows or batchRows) and FEWEST or FIRST_ROWS, tonumber(running) or 0)
  if hasFailed and failed >= enough and (state == 'running' or state == 'sampling') then
    redis.call('HSET', key, 'state', 'paused', 'reason', 'failing', 'message',
      failed .. ' of its last ' .. ended .. ' rows failed. The last (' .. run.reason .. '): ' .. (message or ''))
  end
end

local function closeRow(run, message)
  local key, fields = P .. 'backlog:' .. run.backlog, { 'row:spent', 'row:ms', 'row:calls', 'row:cold', 'row:warm', 'row:batched' }
  local v = redis.call('HMGET', run.key, unpack(fields))
  redis.call('HDEL', run.key, unpack(fields))
  redis.call('SREM', P .. 'open:' .. run.backlog, run.id)
  redis.call('HDEL', key, 'short') -- for the steward to work out again
  redis.call('HINCRBY', key, 'ended', 1)
  redis.call('HINCRBY', key, 'endedSpent', v[1] or 0)
  if run.status == 'completed' then
    learnFromRow(key, { spent = v[1], ms = v[2], calls = v[3], cold = v[4], warm = v[5], batched = v[6] })
  end
  pauseIfFailing(key, run, message)
end`;
