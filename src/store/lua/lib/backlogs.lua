-- What a backlog counts as its rows end, and how it calls the steward, the chore that starts its rows.
local largeTexts = require('lib/large-texts')

local backlogs = {}

local ROW_SUMS = { 'row:spent', 'row:ms', 'row:calls', 'row:cold', 'row:warm', 'row:batched' }
local LIVE_SUMS = { 'live:rows', 'live:spent', 'live:squares', 'live:ms', 'live:calls', 'live:cold', 'live:warm' }
local FEWEST_FAILURES_AT_FIRST, FEWEST_FAILURES = 5, 20

function backlogs.callSteward(name)
  redis.call('SADD', key('tended'), name)
  redis.call('PUBLISH', key('tended'), name)
end

-- The model and effort that a row's backlog has chosen, as JSON, and whether the row's calls go in Message Batches.
function backlogs.termsOf(run)
  if not run.backlog then return nil end
  local choice, mode = get(key('backlog', run.backlog), 'choice', 'mode')
  return choice, mode == 'batch' and get(run.key, 'live') ~= '1'
end

function backlogs.dropRequest(name, request)
  redis.call('HDEL', key('requests', name), request)
  largeTexts.drop('request:' .. request)
end

local function addCompletedRow(backlog, row)
  local mode, spent = row['row:batched'] and 'batch:' or 'live:', row['row:spent'] or 0
  -- The first row paid to fill the prompt cache and would skew the forecast, so the sums start again at the second.
  if mode == 'live:' and redis.call('HINCRBY', backlog, 'live:seen', 1) == 2 then
    redis.call('HDEL', backlog, unpack(LIVE_SUMS))
  end
  redis.call('HINCRBY', backlog, mode .. 'rows', 1)
  redis.call('HINCRBY', backlog, mode .. 'spent', spent)
  if mode == 'batch:' then return end
  redis.call('HINCRBYFLOAT', backlog, 'live:squares', (spent / 1e9) ^ 2)
  for _, name in ipairs({ 'ms', 'calls', 'cold', 'warm' }) do
    redis.call('HINCRBY', backlog, mode .. name, row['row:' .. name] or 0)
  end
end

-- Pauses a backlog whose rows keep failing. The two `spell` counts start again unless over four in five have failed.
local function pauseIfFailing(backlog, run, message)
  local state, failed, ended, running, liveRows, batchRows =
    get(backlog, 'state', 'spellFailed', 'spellEnded', 'runs|running|', 'live:rows', 'batch:rows')
  local hasFailed = run.status == 'failed' or run.status == 'refused'
  failed, ended = (failed or 0) + (hasFailed and 1 or 0), (ended or 0) + 1
  if 5 * failed <= 4 * ended then return redis.call('HDEL', backlog, 'spellFailed', 'spellEnded') end
  redis.call('HSET', backlog, 'spellFailed', failed, 'spellEnded', ended)

  -- Failures come back sooner than answers, so they must also outnumber the rows that are still running.
  local enough = math.max((liveRows or batchRows) and FEWEST_FAILURES or FEWEST_FAILURES_AT_FIRST, running or 0)
  if hasFailed and failed >= enough and (state == 'running' or state == 'sampling') then
    redis.call('HSET', backlog, 'state', 'paused', 'reason', 'failing', 'message',
      failed .. ' of its last ' .. ended .. ' rows failed. The last (' .. run.reason .. '): ' .. (message or ''))
  end
end

function backlogs.closeRow(run, message)
  local backlog, row = key('backlog', run.backlog), pick(run.key, ROW_SUMS)
  redis.call('HDEL', run.key, unpack(ROW_SUMS))
  redis.call('SREM', key('open', run.backlog), run.id)
  redis.call('HDEL', backlog, 'short') -- The steward works out again whether another row fits under the cap.
  redis.call('HINCRBY', backlog, 'ended', 1)
  redis.call('HINCRBY', backlog, 'endedSpent', row['row:spent'] or 0)
  if run.status == 'completed' then addCompletedRow(backlog, row) end
  pauseIfFailing(backlog, run, message)
end

return backlogs
