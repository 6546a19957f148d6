-- A webhook is recorded in the same script as the change that it tells of, so that none is lost.
local runs = require('lib/runs')
local snapshots = require('lib/snapshot')

local webhooks = {}

function webhooks.areOn()
  return exists(key('has-webhooks'))
end

function webhooks.queue(id, ...)
  redis.call('HSET', key('webhook', id), ...)
  redis.call('ZADD', key('outbox'), now(), id)
  redis.call('PUBLISH', key('outbox'), '')
end

function webhooks.unqueue(id)
  redis.call('ZREM', key('outbox'), id)
  redis.call('UNLINK', key('webhook', id))
end

-- Queues the webhook of a new status. Its sequence is the index of the journal's last note, so that is written first.
function webhooks.announce(run)
  local event = not run.parent and (runs.hasEnded(run) and 'run.ended' or runs.needsPerson(run) and 'run.needs_person')
  if not event or not webhooks.areOn() then return end
  local sequence = redis.call('LLEN', key('journal', run.id)) - 1
  local id = 'msg_' .. run.uid .. '_' .. sequence
  local snapshot = snapshots.of(run.id)
  webhooks.queue(id, 'agent', run.agent, 'type', event, 'sequence', sequence, 'run', run.id, 'row', snapshot)
  redis.call('SADD', key('webhooks', run.id), id)
end

return webhooks
