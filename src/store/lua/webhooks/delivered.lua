local run = get(key('webhook', args.id), 'run')
if run then redis.call('SREM', key('webhooks', run), args.id) end
require('lib/webhooks').unqueue(args.id)
