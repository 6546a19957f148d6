local deadLetters = require('lib/dead-letters')
local largeTexts = require('lib/large-texts')
local webhooks = require('lib/webhooks')

local attempt, agent, run = get(key('webhook', args.id), 'attempt', 'agent', 'run')
if tonumber(attempt) ~= args.attempt then return end
if run then largeTexts.keep('run:' .. run, args.body) end -- Only a run's webhook can be large.
deadLetters.addWithPayload(args.id, 'webhook', agent, 'webhook_failed',
  'message', args.message, 'payload', args.body, 'preview', args.preview)
if run then redis.call('HSET', key('letter', args.id), 'run', run) end
webhooks.unqueue(args.id)
