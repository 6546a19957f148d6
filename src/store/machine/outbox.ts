/** The part of the machine that records a webhook in the same script as the change that it tells of. */
export const OUTBOX = /* lua */ `
local function hasWebhooks()
  return redis.call('EXISTS', P .. 'has-webhooks') == 1
end

local function queueWebhook(id, ...)
  redis.call('HSET', P .. 'webhook:' .. id, ...)
  redis.call('ZADD', P .. 'outbox', now(), id)
  redis.call('PUBLISH', P .. 'outbox', '')
end

-- Follows the status note, whose place in the journal is the webhook's sequence.
local function recordWebhook(run)
  local event = not run.parent and (hasEnded(run) and 'run.ended' or needsPerson(run) and 'run.needs_person')
  if not event or not hasWebhooks() then return end
  local sequence = redis.call('LLEN', P .. 'journal:' .. run.id) - 1
  local id = 'msg_' .. run.uid .. '_' .. sequence
  queueWebhook(id, 'agent', run.agent, 'type', event, 'sequence', sequence, 'run', run.id, 'row', runRow(run.id))
  redis.call('SADD', P .. 'webhooks:' .. run.id, id)
end`;
