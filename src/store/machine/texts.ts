// Part of the storage format. With Redis's header, a whole megabyte would be given a quarter more memory.
export const PIECE_BYTES = 2 ** 20 - 64;
export const LONGEST_REFERENCE = 50;
export const TEXT_LOST = 'a large text was lost on its way';

/** What scripts do with the references of `../texts.ts`. `keepText` can fail, so it comes before a script's other writes. */
export const TEXTS = /* lua */ `
local function referencedBytes(text)
  return #text <= ${LONGEST_REFERENCE} and tonumber(string.match(text, '^@[%x-]+/(%d+)$'))
end

local function keepText(owner, text)
  local bytes = referencedBytes(text)
  if not bytes then return false end
  if redis.call('LLEN', P .. 'text:' .. text) < bytes / ${PIECE_BYTES} then error(redis.error_reply('${TEXT_LOST}')) end
  redis.call('PERSIST', P .. 'text:' .. text)
  redis.call('SADD', P .. 'texts:' .. owner, text)
  return true
end

local function dropTexts(owner)
  for _, text in ipairs(redis.call('SPOP', P .. 'texts:' .. owner, 1e9)) do redis.call('UNLINK', P .. 'text:' .. text) end
end`;
