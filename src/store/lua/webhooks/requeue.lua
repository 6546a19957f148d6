local deadLetters = require('lib/dead-letters')
local operations = require('lib/operations')
local webhooks = require('lib/webhooks')

if operations.isResent() then return true end
local agent, body, run = get(key('letter', args.id), 'agent', 'payload', 'run')
if not deadLetters.removeWithPayload(args.id) then return false end
operations.remember()
webhooks.queue(args.id, 'agent', agent, 'body', body)
if run then redis.call('HSET', key('webhook', args.id), 'run', run) end
return true
