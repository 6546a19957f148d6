local deadLetters = require('lib/dead-letters')
local largeTexts = require('lib/large-texts')
local webhooks = require('lib/webhooks')

largeTexts.keep('letter:' .. args.id, args.payload)
local isNew = deadLetters.addWithPayload(args.id, 'goal', args.agent, args.reason,
  'message', args.message, 'payload', args.payload or '', 'preview', args.preview, 'as', args.runId)
if isNew and webhooks.areOn() then webhooks.queue('msg_' .. args.id, 'agent', args.agent, 'body', args.webhookBody) end
