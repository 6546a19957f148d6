import { script } from './script.ts';
import type { Store } from './store.ts';

// An active job counts: its worker may have died, or be waiting for a full Redis.
const COUNT = script(
  'read',
  /* lua */ `
  local count = 0
  for _, list in ipairs({ 'wait', 'paused', 'active' }) do count = count + redis.call('LLEN', ARGV[1] .. list) end
  for _, set in ipairs({ 'prioritized', 'delayed' }) do count = count + redis.call('ZCARD', ARGV[1] .. set) end
  -- Each scheduler keeps the job of its next tick there.
  return math.max(count - redis.call('ZCARD', ARGV[1] .. 'repeat'), 0)`,
);

export function countUnclaimedGoals(store: Store): Promise<number> {
  return store.run(COUNT, `bull:${store.goalsQueueName}:`);
}
