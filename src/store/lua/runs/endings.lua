local FIELDS = { 'status', 'reason', 'totals', 'childrenUsd', 'childrenUnpriced', 'message', 'output' }

local endings = {}
for i, id in ipairs(args.runIds) do
  local ending = pick(key('run', id), FIELDS)
  local purged = not ending.status and get(key('purged', args.backlog), args.rowIds[i])
  if purged then
    for field, value in ipairs(cjson.decode(purged)) do ending[FIELDS[field]] = value end
    ending.message = 'This row was purged.'
  end
  endings[i] = ending.status and { map = ending } or false
end
return endings
