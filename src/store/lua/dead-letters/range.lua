local deadLetters = require('lib/dead-letters')

local page, letters = redis.call('ZRANGE', key('dead', args.index), unpack(args.bounds)), {}
for i = 1, #page, 2 do letters[#letters + 1] = deadLetters.read(page[i], page[i + 1], args.payloadBytes) end
return letters
