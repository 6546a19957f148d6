/**
 * What holds a tool to its limits across the fleet:
 *
 *   tool-slots:<tool>   zset  attempts under way, by when their leases run out
 *   tool-starts:<tool>  zset  attempts in the current window, by when they began
 */
import type { Tool } from '../../agent/tool.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

export interface Lease {
  id: string;
  tool: Pick<Tool, 'name' | 'concurrency' | 'rateLimit'>;
  leaseMs: number;
}

const KEYS = /* lua */ `
  local slots, starts, id = P .. 'tool-slots:' .. ARGV[1], P .. 'tool-starts:' .. ARGV[1], ARGV[2]
  local leaseMs, concurrency, max, perMs = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
  local function put(key, score, keptMs)
    redis.call('ZADD', key, score, id)
    if redis.call('PTTL', key) <= keptMs then redis.call('PEXPIRE', key, keptMs + 1) end
  end`;

const TAKE = script(
  'always',
  /* lua */ `${KEYS}
  if max and not redis.call('ZSCORE', starts, id) then
    redis.call('ZREMRANGEBYSCORE', starts, '-inf', now() - perMs - 1)
    local blocker = redis.call('ZRANGE', starts, -max, -max, 'WITHSCORES')[2]
    if blocker then return blocker + perMs + 1 - now() end
  end
  if concurrency then
    redis.call('ZREMRANGEBYSCORE', slots, '-inf', now())
    if not redis.call('ZSCORE', slots, id) and redis.call('ZCARD', slots) >= concurrency then return 0 end
    put(slots, now() + leaseMs, leaseMs)
  end
  if max then put(starts, now(), perMs) end
  return 'taken'`,
);

/** Otherwise gives the time until the window has room, which is 0 if only a slot is lacking. */
export function takeLease(store: Store, lease: Lease): Promise<'taken' | number> {
  return store.run(TAKE, ...describe(lease));
}

const UPDATE = script(
  'always',
  /* lua */ `${KEYS}
  local event = ARGV[7]
  if event == 'began' then put(starts, now(), perMs)
  elseif event == 'runs' then put(slots, now() + leaseMs, leaseMs)
  else redis.call('ZREM', slots, id) end
  if event == 'unused' then redis.call('ZREM', starts, id) end`,
);

export type LeaseEvent = 'began' | 'runs' | 'ended' | 'unused';

export async function updateLease(store: Store, lease: Lease, event: LeaseEvent): Promise<void> {
  await store.run(UPDATE, ...describe(lease), event);
}

function describe({ id, tool: { name, concurrency, rateLimit }, leaseMs }: Lease): (string | number)[] {
  return [name, id, leaseMs, concurrency ?? '', rateLimit?.max ?? '', rateLimit?.perMs ?? ''];
}
