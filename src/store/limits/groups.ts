/** How much of a group may be under way. `machine/lines.ts` applies it. */
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

// One script, so that a worker with an old view of the fleet cannot undo a new limit.
const ADOPT = script(
  'always',
  /* lua */ `
  local SMALLEST_WINDOW, WINDOW_A_SLOT = 200, 3
  local slots, limits = {}, {}
  for _, entry in ipairs(redis.call('HVALS', P .. 'workers')) do
    local expires, info = string.match(entry, '^(%d+) (.*)$')
    for _, agent in ipairs(tonumber(expires) > now() and cjson.decode(info).agents or {}) do
      slots[agent.name] = (slots[agent.name] or 0) + agent.concurrency
      if agent.groupConcurrency then limits[agent.name] = math.min(limits[agent.name] or math.huge, agent.groupConcurrency) end
    end
  end

  local function change(key, agent, value)
    if tonumber(redis.call('HGET', P .. key, agent)) == value then return end
    if value then redis.call('HSET', P .. key, agent, value) else redis.call('HDEL', P .. key, agent) end
    redis.call('SUNIONSTORE', P .. 'unbalanced', P .. 'unbalanced', P .. 'lines:' .. agent)
  end
  for agent, count in pairs(slots) do
    change('group-limits', agent, limits[agent])
    change('group-windows', agent, math.max(WINDOW_A_SLOT * count, SMALLEST_WINDOW))
  end`,
);

/** The lowest `groupConcurrency` of an agent's live workers binds them all. With no worker, the last one stays. */
export async function adoptGroupLimits(store: Store): Promise<void> {
  await store.run(ADOPT);
}

const FEED = script(
  'always',
  /* lua */ `
  for _ = 1, 500 do
    local group = jobsRequested < 500 and redis.call('SPOP', P .. 'unbalanced')
    if not group then break end
    balance(group)
  end
  return redis.call('EXISTS', P .. 'unbalanced')`,
);

/** Feeds some of the groups whose limit has changed, and says whether more are left. */
export async function feedGroups(store: Store): Promise<boolean> {
  return (await store.run(FEED)) === 1;
}
