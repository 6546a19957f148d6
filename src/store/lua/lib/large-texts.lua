-- What scripts do with the references that `redis/large-texts.ts` gives them in place of large texts.
local limits = require('shared/limits')

local largeTexts = {}

-- The size of the text, if this is a reference to one.
function largeTexts.bytesOf(stored)
  return stored and #stored <= limits.referenceChars and tonumber(string.match(stored, '^@[%x-]+/(%d+)$'))
end

-- Keeps a referenced text for as long as its owner. This can fail, so it comes before a script's other writes.
function largeTexts.keep(owner, stored)
  local bytes = largeTexts.bytesOf(stored)
  if not bytes then return end
  if redis.call('LLEN', key('text', stored)) < bytes / limits.pieceBytes then
    error(redis.error_reply('LOST a large text was lost on its way'))
  end
  redis.call('PERSIST', key('text', stored))
  redis.call('SADD', key('texts', owner), stored)
end

function largeTexts.drop(owner)
  for _, stored in ipairs(redis.call('SPOP', key('texts', owner), 1e9)) do redis.call('UNLINK', key('text', stored)) end
end

return largeTexts
