local journal = {}

function journal.append(run, ...)
  redis.call('RPUSH', key('journal', run.id), ...)
  redis.call('PUBLISH', key('journal', run.id), '')
end

-- Readers find an entry's kind at its start, and cjson keeps no order, so a note is written field by field.
function journal.note(run, kind, fields)
  local text = string.format('{"type":"%s","at":%d', kind, now())
  for _, name in ipairs({ 'status', 'reason', 'message', 'detail' }) do
    local value = fields and fields[name]
    if value and value ~= '' then text = text .. ',"' .. name .. '":' .. cjson.encode(value) end
  end
  journal.append(run, text .. '}')
end

return journal
