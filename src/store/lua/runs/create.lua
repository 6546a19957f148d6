local jobs = require('lib/jobs')
local largeTexts = require('lib/large-texts')
local room = require('lib/room')
local waiting = require('lib/waiting')

local record, row = key('run', args.id), args.row
local uid, fingerprint = get(record, 'uid', 'fingerprint')
if uid == args.uid then return 'created' end
if uid then return fingerprint == args.fingerprint and 'exists' or 'conflict' end
if args.after and get(key('run', args.after.id), 'uid') ~= args.after.uid then return 'early' end
room.need()
if row then
  local backlogUid, state = get(key('backlog', row.name), 'uid', 'state')
  if backlogUid ~= row.uid or (state ~= 'running' and state ~= 'sampling') then return 'stopped' end
  if get(key('purged', row.name), row.id) then return 'exists' end
end

largeTexts.keep('run:' .. args.id, args.goalEntry)
if row then
  redis.call('HINCRBY', key('backlog', row.name), 'fed', 1)
  redis.call('SADD', key('open', row.name), args.id)
end
redis.call('HSET', record, 'fingerprint', args.fingerprint, unpack(args.fields))
local delay = args.start
if delay then delay.due = delay.atMs or now() + delay.afterMs end
local group = get(record, 'group')
local run = { id = args.id, uid = args.uid, agent = args.agent, backlog = row and row.name, group = group }
waiting.create(run, args.goalEntry, args.context, jobs.NEW_GOAL, delay and delay.due > now() and delay)
return 'created'
