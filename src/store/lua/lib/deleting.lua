-- Deletes ended runs, for retention, a purge and a backlog's removal.
local deadLetters = require('lib/dead-letters')
local ending = require('lib/ending')
local largeTexts = require('lib/large-texts')
local runs = require('lib/runs')
local webhooks = require('lib/webhooks')

-- One script deletes only so many, so that it never holds Redis up.
local deleting = { runsLeft = 100 }

local OWN_KEY_KEPT_MS = 90 * 24 * 3600 * 1000
local KEYS_OF_A_RUN = { 'run', 'journal', 'step', 'writes', 'verdicts', 'inbox', 'webhooks', 'working', 'needy' }

local function deleteWrites(run)
  local writes = redis.call('HGETALL', key('writes', run.id))
  for i = 1, #writes, 2 do
    local entry = key('write', writes[i])
    local uid, at = get(entry, 'uid', 'at')
    if uid == run.uid and writes[i + 1] == '1' then
      -- A key that the tool chose must still prevent repeats after the run has gone, but the run's data must not stay.
      redis.call('HDEL', entry, 'run', 'call', 'input', 'outcome')
      redis.call('PEXPIREAT', entry, at + OWN_KEY_KEPT_MS)
    elseif uid == run.uid then
      redis.call('UNLINK', entry)
    end
  end
end

-- Deletes a run with its family. Gives false if this script can do only part of that; the next goes on from there.
function deleting.delete(run, beforeEach)
  if deleting.runsLeft <= 0 then return false end
  local children = key('children', run.id)
  -- The family is stopped first: a run that went on after its children were deleted would repeat their writes.
  if exists(children) and redis.call('HSETNX', run.key, 'deleting', 1) == 1 then
    ending.cancelChildren(run, 'Its parent is being deleted.')
    -- The run counts as long expired, so that retention finishes the deletion if this caller dies.
    if not run.parent and not run.backlog then redis.call('ZADD', key('ended'), 0, run.id) end
  end
  while exists(children) do
    local child = runs.load(redis.call('LINDEX', children, -1))
    if child and not runs.hasEnded(child) then ending.finish(child, 'cancelled', 'cancelled') end
    if child and not deleting.delete(child, beforeEach) then return false end
    redis.call('RPOP', children)
  end

  deleting.runsLeft = deleting.runsLeft - 1
  if beforeEach then beforeEach(run) end
  deleteWrites(run)
  for _, webhook in ipairs(redis.call('SMEMBERS', key('webhooks', run.id))) do
    deadLetters.removeWithPayload(webhook)
    webhooks.unqueue(webhook)
  end
  if run.parent then redis.call('SREM', key('cancelling'), run.id) end
  if run.status == 'failed' then deadLetters.remove(run.id, run.agent, run.reason) end
  runs.index(run, -1)
  redis.call('ZREM', key('ended'), run.id)
  largeTexts.drop('run:' .. run.id)
  largeTexts.drop('step:' .. run.id)
  redis.call('UNLINK', key('cap', 'children:' .. run.uid))
  for _, name in ipairs(KEYS_OF_A_RUN) do redis.call('UNLINK', key(name, run.id)) end
  return true
end

return deleting
