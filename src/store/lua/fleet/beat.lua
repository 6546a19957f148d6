-- Gives the live workers, or nothing if Redis lacks a prompt whose text was not sent.
redis.call('HSET', key('workers'), args.id, string.format('%d ', now() + args.ttlMs) .. args.info)
local lacksPrompts = false
for i, version in ipairs(args.versions) do
  if args.prompts[i] then redis.call('HSETNX', key('prompts'), version, args.prompts[i]) end
  lacksPrompts = lacksPrompts or redis.call('HEXISTS', key('prompts'), version) == 0
  redis.call('ZADD', key('prompts-served'), 'GT', now() + args.ttlMs, version)
end
return not lacksPrompts and require('lib/workers').live(true)
