local ending = require('lib/ending')
local jobs = require('lib/jobs')
local largeTexts = require('lib/large-texts')
local limits = require('shared/limits')
local runs = require('lib/runs')
local waiting = require('lib/waiting')

local parent, child = runs.loadOpen(args.runId, args.claimId), runs.load(args.id)
if not parent then return 'fenced' end
if parent.cancel then return { kind = 'interrupted' } end
if child and child.parent ~= parent.id then return { kind = 'refused', why = 'taken' } end
if child and child.cancel and not ending.interrupt(child, child.cancel) then ending.finishCancelled(child) end
local step = key('step', parent.id)
if child and runs.hasEnded(child) and (get(step, 'child:' .. args.callId) or child.status == 'completed') then
  local ended = pick(child.key, { 'status', 'reason', 'message', 'output', 'unresolved' })
  ended.kind = 'ended'
  return ended
end

local inherited = pick(parent.key, { 'root', 'depth', 'rootUid', 'rootBacklog', 'traceparent', 'namesakes' })
inherited.root, inherited.depth = inherited.root or parent.id, (inherited.depth or 0) + 1
local descendants = tonumber((get(key('run', inherited.root), 'descendants'))) or 0
if not child then
  if inherited.depth > limits.childDepth then return { kind = 'refused', why = 'deep' } end
  local working = redis.call('SCARD', key('working', parent.id))
  if working >= limits.childrenAtOnce then return { kind = 'refused', why = 'busy' } end
  if descendants >= limits.descendants then return { kind = 'refused', why = 'many' } end
  largeTexts.keep('run:' .. args.id, args.goalEntry)
end

redis.call('HSET', step, 'child:' .. args.callId, args.id)
redis.call('HSET', key('cap', args.treeScope), 'limit', args.treeLimit)
if child then
  -- The parent has been restarted, and this child did not succeed before.
  if runs.hasEnded(child) then ending.reopen(child) end
  return { kind = 'working' }
end

-- Namesakes, the tools that share a name across agents, affect the keys of writes, which a deploy must not change.
-- So a family keeps those that it had when its first child started.
if descendants == 0 and args.namesakes ~= '{}' then
  inherited.namesakes = args.namesakes
  runs.set(parent, 'namesakes', args.namesakes)
end
inherited.rootUid, inherited.rootBacklog = inherited.rootUid or parent.uid, inherited.rootBacklog or parent.backlog
inherited.parent, inherited.caps, inherited.bulk = parent.id, args.caps, (parent.bulk or parent.backlog) and 1
child = { id = args.id, key = key('run', args.id), uid = args.uid, agent = args.agent }
for name, value in pairs(inherited) do runs.set(child, name, value) end
redis.call('HINCRBY', key('run', inherited.root), 'descendants', 1)
redis.call('HINCRBY', parent.key, 'children', 1)
redis.call('RPUSH', key('children', parent.id), child.id)
redis.call('SADD', key('working', parent.id), child.id)
-- It queues as a continuation, since its parent has begun and waits for it.
waiting.create(child, args.goalEntry, get(parent.key, 'context'), jobs.CONTINUATION)
return { kind = 'working' }
