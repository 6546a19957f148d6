-- Moves some pooled requests into a batch, and gives whether it may take more.
local backlogs = require('lib/backlogs')
local caps = require('lib/caps')
local largeTexts = require('lib/large-texts')

local name = args.name
local function bytesOf(request)
  local reference = redis.call('SRANDMEMBER', key('texts', 'request:' .. request))
  return largeTexts.bytesOf(reference) or redis.call('HSTRLEN', key('requests', name), request)
end

local stored = get(key('batches', name), args.id)
local batch = stored and cjson.decode(stored) or { id = args.id, state = 'gathering', at = now(), count = 0, bytes = 0 }
local more = batch.state == 'gathering'
for _ = 1, 1000 do
  local request = more and redis.call('LINDEX', key('pool', name), 0)
  local bytes = request and bytesOf(request) + 100
  more = request and (batch.count == 0 or (batch.count < args.count and batch.bytes + bytes <= args.bytes))
  if not more then break end

  redis.call('LPOP', key('pool', name))
  local reservation = caps.readReservation(request)
  if reservation and get(key('run', reservation.run), 'request') == request then
    redis.call('RPUSH', key('members', args.id), request)
    batch.count, batch.bytes = batch.count + 1, batch.bytes + bytes
  else -- Its run has been cancelled.
    caps.settle(request, 0, 0)
    backlogs.dropRequest(name, request)
  end
end
if batch.count > 0 then redis.call('HSET', key('batches', name), args.id, cjson.encode(batch)) end
return more
