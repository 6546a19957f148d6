-- Restarts and follow-ups wait until they can join the journal between two steps.
local journal = require('lib/journal')
local runs = require('lib/runs')

local inbox = {}

function inbox.deliver(run)
  if run.open then return end
  if run.restart then
    journal.note(run, 'restart')
    runs.clear(run, 'restart', 'frozen', 'model', 'inbox')
  end
  if not run.unread or runs.awaitsBatch(run) or (get(run.key, 'inbox') or 'now') ~= 'now' then return end
  for _, message in ipairs(redis.call('LRANGE', key('inbox', run.id), 0, -1)) do
    journal.append(run, message)
    journal.note(run, 'message')
  end
  redis.call('DEL', key('inbox', run.id))
  runs.clear(run, 'unread')
end

return inbox
