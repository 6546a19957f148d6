local largeTexts = require('lib/large-texts')
local limits = require('shared/limits')

local function bytesOf(hash, field)
  local bytes = redis.call('HSTRLEN', hash, field)
  return bytes <= limits.referenceChars and largeTexts.bytesOf(get(hash, field)) or bytes
end

local bytes = 0
for i, id in ipairs(args.rowIds) do
  bytes = bytes + bytesOf(key('rows', args.name), id) + bytesOf(key('run', args.runPrefix .. id), 'output')
  if bytes > args.mostBytes and i > 1 then return i - 1 end
end
return #args.rowIds
