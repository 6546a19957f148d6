local deadLetters = require('lib/dead-letters')
local ending = require('lib/ending')
local runs = require('lib/runs')

local about = get(key('letter', args.id), 'run')
if about then redis.call('SREM', key('webhooks', about), args.id) end
if deadLetters.removeWithPayload(args.id) then return true end

-- A failed run stays, as any ended run does, so that its id still stands for it.
local run = runs.load(args.id)
if not run or not deadLetters.remove(run.id, run.agent, run.reason) then return false end
ending.cancelChildren(run, 'Its parent has ended.')
if not run.backlog then redis.call('ZADD', key('ended'), now(), run.id) end
return true
