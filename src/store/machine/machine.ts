import { NEEDS_A_PERSON } from '../../run/run.ts';
import { ACCOUNTS } from './accounts.ts';
import { DEAD } from './dead.ts';
import { FAMILY } from './family.ts';
import { JOBS } from './jobs.ts';
import { LINES } from './lines.ts';
import { OPEN_STEP } from './open-step.ts';
import { OUTBOX } from './outbox.ts';
import { RUN_ROW } from './run-row.ts';

/**
 * The state machine. These Lua functions open every script that changes a run, and nothing else writes a status.
 *
 *   enqueue ─▶ queued ─▶ running ─▶ completed · escalated · refused · failed · cancelled
 *                ▲        │   ▲                                         │
 *                │        ▼   │ due                                     │
 *                ├─wake─ waiting                                        │
 *                └───────────────────── redrive, send ──────────────────┘
 *
 * Keys, all under `{namespace}:`, so that they share a slot with the queues:
 *
 *   run:<id>       hash  status, totals, the one job that may act, and the claim that owns it
 *   journal:<id>   list  the goal, the transcript and notes on it; append-only
 *   step:<id>      hash  the open step: `reply`, and by call `intent:`, `outcome:`, `asked:`, `deadline:`, `decisions:`, `doubt:`,
 *                        `questioned:` and `reruns:`
 *   pending:<id>   hash  `<reason>:<call>` → a call that waits for a person
 *   verdicts:<id>  hash  the same fields → what was decided, so that it can be repeated; `message:<id>` → a text's hash
 *   inbox:<id>     list  follow-ups that have not reached the journal
 *   writes:<id>    hash  the keys of the run's writes → whether each outlives the run
 *   write:<key>    hash  one keyed or once write: begun or done, and by whom; or an alias of one, in `same`
 *   runs:<agent>|<status>|<reason>  zset  runs by age; also under the agent `*`
 *   counts         hash  the size of each of those
 *   dead:<agent>|<reason>           zset  dead letters by time of failure; also under `*` for either
 *   dead-groups    set   the `<agent>|<reason>` that have any
 *   letter:<id>    hash  a dead letter that is not a run: a rejected goal or an undelivered webhook
 *   webhook:<id>   hash  a webhook to deliver; the zset `outbox` has them by when they are due
 *   webhooks:<id>  set   a run's webhooks that are in the outbox or are dead letters
 *   has-webhooks         set while some process has had an address for them in the last 7 days
 *   ended          zset  runs that retention may delete, by when they ended
 *   unconfirmed, confirmed          zset  runs that name a job, before and after the sweeper has seen that job due
 *   prompts, workers, paused        hash  by version, worker id and agent
 *   prompts-served zset  versions by when the last worker that had each was gone
 *   holds, hold-causes              hash  by model: until when no worker calls it, and why
 *   meters, activity:<ms>:<n>       hash  counters for all time, and for the nth minute or hour
 *   operation:<id>                  a client's command that has been applied, for a minute
 *   format, clock, lease:<chore>    the storage format, the last stamp given out, and who does a chore
 *
 * `caps.ts`, `children.ts`, `lines.ts`, `schedules.ts`, `pacing.ts`, `tool-limits.ts`, `texts.ts` and `backlogs/` list
 * their own keys.
 *
 * Channels: `status:<id>` when a run waits or ends, `journal:<id>` when its journal grows, `cancels`, `outbox` and `tended`.
 */
export const MACHINE = /* lua */ `
-- Priorities. Started runs go first, or their prompt caches would expire while they queued.
local CONTINUATION, NEW_GOAL, BEHIND_NEW_GOALS = 0, 1, 2

local function load(id)
  local v = redis.call('HMGET', P .. 'run:' .. id, 'uid', 'agent', 'status', 'reason', 'order', 'turn', 'job',
    'priority', 'due', 'owner', 'crashes', 'signals', 'steps', 'bulk', 'open', 'cancel', 'backlog', 'parent', 'group',
    'polling')
  if not v[1] then return nil end
  return {
    id = id, key = P .. 'run:' .. id, uid = v[1], agent = v[2], status = v[3], reason = v[4] or '', order = v[5],
    turn = tonumber(v[6]) or 0, job = v[7], priority = v[8], due = tonumber(v[9]) or 0, owner = v[10],
    crashes = tonumber(v[11]) or 0, signals = tonumber(v[12]) or 0, steps = tonumber(v[13]) or 0,
    bulk = v[14], open = v[15], cancel = v[16], backlog = v[17], parent = v[18], group = v[19], polling = v[20],
  }
end

local function hasEnded(run)
  return run.status ~= 'queued' and run.status ~= 'running' and run.status ~= 'waiting'
end

local function needsPerson(run)
  return run.status == 'waiting' and (${NEEDS_A_PERSON.map((reason) => `run.reason == '${reason}'`).join(' or ')})
end

-- Microseconds, never the same twice, so that a stamp can be a cursor.
local function stamp()
  local value = math.max(now() * 1000, (tonumber(redis.call('GET', P .. 'clock')) or 0) + 1)
  redis.call('SET', P .. 'clock', value)
  return value
end

local function append(run, ...)
  redis.call('RPUSH', P .. 'journal:' .. run.id, ...)
  redis.call('PUBLISH', P .. 'journal:' .. run.id, '')
end

local function note(run, kind, fields)
  append(run, '{"type":"' .. kind .. '","at":' .. string.format('%d', now()) .. (fields or '') .. '}')
end

local function index(run, change)
  for _, agent in ipairs({ run.agent, '*' }) do
    local group = agent .. '|' .. run.status .. '|' .. run.reason
    if change > 0 then redis.call('ZADD', P .. 'runs:' .. group, run.order, run.id)
    else redis.call('ZREM', P .. 'runs:' .. group, run.id) end
    if redis.call('HINCRBY', P .. 'counts', group, change) == 0 then redis.call('HDEL', P .. 'counts', group) end
  end
  if run.backlog then redis.call('HINCRBY', P .. 'backlog:' .. run.backlog, 'runs|' .. run.status .. '|' .. run.reason, change) end
end

${DEAD}

${RUN_ROW}

${OUTBOX}

-- The parts below define these.
local trackInGroup, reasonToAwait, tellParent, reportToParent, cancelChildren

-- With isNews, a status that has not changed is announced again.
local function setStatus(run, status, reason, message, detail, isNews)
  reason, message = reason or '', message or ''
  if run.status == status and run.reason == reason and not isNews then return end
  local asksAnew = isNews or run.status ~= 'waiting'
  local isNew = not run.status
  if not isNew then index(run, -1) end
  run.status, run.reason = status, reason
  index(run, 1)
  redis.call('HSET', run.key, 'status', status, 'reason', reason, 'message', message, 'updated', now())
  if isNew then return end

  local fields = ',"status":"' .. status .. '"'
  if reason ~= '' then fields = fields .. ',"reason":"' .. reason .. '"' end
  if message ~= '' then fields = fields .. ',"message":' .. cjson.encode(message) end
  if detail then fields = fields .. ',"detail":' .. cjson.encode(detail) end
  -- While a run only polls, \`polling\` lists the waits that its journal has, so that each is noted once.
  local isNoted = run.polling and (reason == '' or string.find(run.polling, reason, 1, true))
  if not isNoted then note(run, 'status', fields) end
  recordWebhook(run)
  if run.group then trackInGroup(run) end
  if reason ~= '' then redis.call('PUBLISH', P .. 'status:' .. run.id, '') end
  if run.parent then tellParent(run, asksAnew) end
end

${JOBS}

${LINES}

local function create(run, goal, context, priority, delay)
  run.key, run.order, run.turn, run.steps = P .. 'run:' .. run.id, stamp(), 0, 0
  redis.call('HSET', run.key, 'uid', run.uid, 'agent', run.agent, 'order', run.order, 'context', context)
  if goal ~= '' then note(run, 'goal', ',"goal":' .. goal) end -- a large one is in the journal already
  if not delay then return lineUp(run, priority) end
  setStatus(run, 'waiting', 'delayed', delay.message)
  nameJob(run, priority, delay.due)
  if run.group then joinLater(run) end
end

local function park(run, reason, message, forMs)
  redis.call('HSET', run.key, 'awaits', reason)
  if reason == 'children' then reason, message = reasonToAwait(run) end
  setStatus(run, 'waiting', reason, message)
  if forMs then nameJob(run, CONTINUATION, now() + forMs) else dropJob(run) end
end

-- Something that the run may be waiting for has happened. A step under way learns of it when it commits.
local function wake(run)
  redis.call('HINCRBY', run.key, 'signals', 1)
  if run.status ~= 'waiting' or run.reason == 'retry' or run.reason == 'sleep' or run.reason == 'delayed' then return end
  setStatus(run, 'queued')
  nameJob(run, CONTINUATION)
end

-- Into this minute's bucket and this hour's. Each outlasts the 60 buckets that can be asked for.
local function addActivity(field, amount)
  for _, size in ipairs({ 60000, 3600000 }) do
    local bucket = P .. 'activity:' .. size .. ':' .. math.floor(now() / size)
    redis.call('HINCRBYFLOAT', bucket, field, amount)
    redis.call('PEXPIRE', bucket, 61 * size)
  end
end

${ACCOUNTS}

-- Has a run that a worker is stepping end at its next write. False if nobody is, so that it can end at once.
local function interrupt(run, message)
  -- An owner without BullMQ's lock is dead or frozen, and there may be no other worker to notice.
  if not run.owner or redis.call('EXISTS', jobKey(run) .. ':lock') == 0 then return false end
  redis.call('HSETNX', run.key, 'cancel', message)
  redis.call('PUBLISH', P .. 'cancels', run.owner)
  return true
end

local function finish(run, status, reason, message, detail)
  for _, field in ipairs(run.open and redis.call('HKEYS', P .. 'step:' .. run.id) or {}) do
    local call = string.match(field, '^intent:(.*)')
    if call then message = (message or '') .. ' The call ' .. call .. ' had begun, and may have happened.' end
  end
  dropJob(run)
  -- An owner that is still set has not committed, and may have been asking the model.
  if not run.open and redis.call('HEXISTS', run.key, 'owner') == 1 then redis.call('HINCRBY', run.key, 'lost', 1) end
  if run.owner then loseReservation(run) end
  abandonRequest(run)
  redis.call('HDEL', run.key, 'owner', 'crashes', 'counts', 'signals', 'bulk', 'cancel', 'resume', 'request', 'answer',
    'polling')
  if redis.call('HGET', run.key, 'inbox') == 'after_end' then redis.call('HDEL', run.key, 'inbox') end
  redis.call('DEL', P .. 'pending:' .. run.id)
  run.owner, run.bulk, run.cancel, run.polling = nil, nil, nil, nil
  setStatus(run, status, reason, message, detail)
  redis.call('HINCRBY', P .. 'meters', 'outcomes|' .. run.agent .. '|' .. status .. '|' .. reason, 1)
  addActivity('ended', 1)
  if status == 'failed' then addActivity('failed', 1) end
  if run.parent then reportToParent(run)
  elseif status == 'failed' then addDeadLetter(run.id, run.agent, reason)
  elseif not run.backlog then redis.call('ZADD', P .. 'ended', now(), run.id) end
  if run.backlog then closeRow(run, message) end

  -- Only a dead letter may yet want its children's answers, when it is redriven.
  if status ~= 'failed' or run.parent then
    cancelChildren(run, status == 'cancelled' and 'Its parent was cancelled.' or 'Its parent has ended.')
  end
end

${FAMILY}

-- finish() has already reset the counts that the limits use.
local function reopen(run)
  removeDeadLetter(run.id, run.agent, run.reason)
  redis.call('ZREM', P .. 'ended', run.id)
  redis.call('HDEL', run.key, 'output', 'unresolved')
  if run.parent then redis.call('SADD', P .. 'working:' .. run.parent, run.id) end
  if run.backlog then redis.call('SADD', P .. 'open:' .. run.backlog, run.id) end
  lineUp(run, NEW_GOAL)
end

-- The calls that are left of the open step will be closed, and not run.
local function abandon(run)
  if run.open then redis.call('HSET', P .. 'step:' .. run.id, 'abandoned', 1) end
  cancelChildren(run, 'Its parent has moved on.')
end

local function followUp(run)
  redis.call('HDEL', run.key, 'inbox')
  abandon(run)
  reopen(run)
end

-- A message that was sent after the cancel continues the run, as it would have a moment later.
local function finishCancelled(run)
  local resume = redis.call('HGET', run.key, 'resume')
  redis.call('HDEL', run.key, 'output', 'unresolved')
  finish(run, 'cancelled', 'cancelled', run.cancel)
  if resume then followUp(run) end
end

${OPEN_STEP}

-- A client sends a command again when the connection drops before its reply.
local function isResent(operation)
  return redis.call('EXISTS', P .. 'operation:' .. operation) == 1
end

local function remember(operation)
  redis.call('SET', P .. 'operation:' .. operation, 1, 'PX', 60000)
end

local function isPaused(agent)
  local flags = redis.call('HMGET', P .. 'paused', agent, '*')
  return (flags[1] or flags[2]) == '1'
end
`;
