/** The part of the machine by which parents and children hear of each other. Their keys are in `../children.ts`. */
export const FAMILY = /* lua */ `
-- A call to decide comes before a spent cap, whose message has its remedy.
function reasonToAwait(parent)
  local needy = redis.call('HGETALL', P .. 'needy:' .. parent.id)
  for i = 2, #needy, 2 do
    if needy[i] ~= 'budget' then return needy[i], 'One of its sub-agents needs a person.' end
  end
  if needy[1] then return 'budget', redis.call('HGET', P .. 'run:' .. needy[1], 'message') end
  return 'children', 'Its sub-agents are at work.'
end

-- A parent that waits says so each time that one of its children has a call for a person to decide.
function tellParent(run, asksAnew)
  local needy, needs = P .. 'needy:' .. run.parent, needsPerson(run)
  if needs then redis.call('HSET', needy, run.id, run.reason)
  elseif redis.call('HDEL', needy, run.id) == 0 then return end
  local parent = load(run.parent)
  if not parent or parent.status ~= 'waiting' then return end
  local awaits, told = unpack(redis.call('HMGET', parent.key, 'awaits', 'message'))
  local why = parent.reason
  if awaits == 'children' then why, told = reasonToAwait(parent) end
  setStatus(parent, 'waiting', why, told, nil, needs and asksAnew and run.reason ~= 'budget')
end

-- A child's cost goes to every run above it, and the last to end wakes its parent.
function reportToParent(run)
  local totals, reported = unpack(redis.call('HMGET', run.key, 'totals', 'reportedUsd'))
  local cost = totals and cjson.decode(totals).costUsd
  local usd = tonumber(cost) or 0
  redis.call('HSET', run.key, 'reportedUsd', usd)
  local above, top = run.parent, nil
  while above do
    top = above
    if cost == cjson.null then redis.call('HSET', P .. 'run:' .. above, 'childrenUnpriced', 1) end
    redis.call('HINCRBYFLOAT', P .. 'run:' .. above, 'childrenUsd', usd - (reported or 0))
    above = redis.call('HGET', P .. 'run:' .. above, 'parent')
  end
  redis.call('SREM', P .. 'working:' .. run.parent, run.id)
  local parent = redis.call('EXISTS', P .. 'working:' .. run.parent) == 0 and load(run.parent)
  if parent and not hasEnded(parent) then wake(parent) end
  local root = load(top)
  if root and root.group and hasEnded(root) then trackInGroup(root) end
end

-- A script ends only so many. The rest are marked, so that no claim lets them go on, and later scripts end them.
local endingsLeft = 50
function cancelChildren(run, why)
  for _, id in ipairs(redis.call('SMEMBERS', P .. 'working:' .. run.id)) do
    local child = load(id)
    if interrupt(child, why) then cancelChildren(child, 'Its parent was cancelled.') -- its worker ends it
    elseif endingsLeft > 0 then
      endingsLeft = endingsLeft - 1
      finish(child, 'cancelled', 'cancelled', why)
    elseif not child.cancel then
      redis.call('HSET', child.key, 'cancel', why)
      redis.call('SADD', P .. 'cancelling', id)
      cancelChildren(child, 'Its parent was cancelled.')
    end
  end
end`;
