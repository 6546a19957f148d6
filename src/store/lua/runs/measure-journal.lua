local largeTexts = require('lib/large-texts')

local span, journal = pick(key('run', args.runId), { 'status', 'reason' }), key('journal', args.runId)
if not span.status then return nil end
span.length, span.entries, span.bytes = redis.call('LLEN', journal), 0, 0
for index = args.first, args.backwards and 0 or span.length - 1, args.backwards and -1 or 1 do
  local entry = span.entries < args.mostEntries and redis.call('LINDEX', journal, index)
  if not entry then break end
  local bytes = span.bytes + (largeTexts.bytesOf(entry) or #entry)
  if span.entries >= args.leastEntries and bytes > args.mostBytes then break end
  span.entries, span.bytes = span.entries + 1, bytes
end
return span
