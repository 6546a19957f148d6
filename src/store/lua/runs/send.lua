local ending = require('lib/ending')
local largeTexts = require('lib/large-texts')
local operations = require('lib/operations')
local room = require('lib/room')
local runs = require('lib/runs')

local run = runs.load(args.runId)
if not run or operations.isResent() then return end
local earlier = args.messageId and get(key('verdicts', run.id), 'message:' .. args.messageId)
if earlier then return earlier ~= args.hash and 'conflict' end
if run.parent and (runs.hasEnded(run) or run.cancel) then return 'child' end
if get(run.key, 'deleting') then return 'deleting' end

room.need()
largeTexts.keep('run:' .. run.id, args.message)
operations.remember()
if args.messageId then redis.call('HSET', key('verdicts', run.id), 'message:' .. args.messageId, args.hash) end
redis.call('RPUSH', key('inbox', run.id), args.message)
redis.call('HINCRBY', run.key, 'unread', 1)
if runs.hasEnded(run) then ending.reopenForMessage(run) elseif run.cancel then runs.set(run, 'resume', 1) end
