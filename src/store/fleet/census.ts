/** The state of the fleet as a whole: the models that are held, the agents that are paused, and the counts of runs. */
import type { Status } from '../../run/run.ts';
import { pairs, script } from '../lua/script.ts';
import type { Store } from '../store.ts';

const HOLD = script(
  'always',
  /* lua */ `
  local model, deadline = ARGV[1], now() + ARGV[2]
  if deadline > (tonumber(redis.call('HGET', P .. 'holds', model)) or 0) then
    redis.call('HSET', P .. 'holds', model, deadline)
    redis.call('HSET', P .. 'hold-causes', model, ARGV[3])
  end`,
);

/** No worker calls the model for that long. A shorter hold never cuts a longer one short. */
export async function holdModel(store: Store, model: string, forMs: number, cause: string): Promise<void> {
  await store.run(HOLD, model, forMs, cause);
}

// BullMQ's limiter is what closes an agent's queue during a hold.
const LIFT = script(
  'always',
  /* lua */ `
  redis.call('DEL', P .. 'holds', P .. 'hold-causes')
  for _, group in ipairs(redis.call('HKEYS', P .. 'counts')) do
    redis.call('DEL', ARGV[1] .. string.match(group, '^[^|]+') .. ':limiter')
  end`,
);

/** Lets every model be called again. One that still refuses is held anew by its next answer. */
export async function liftHolds(store: Store): Promise<void> {
  await store.run(LIFT, store.queuePrefix);
}

// An agent's own flag outranks `*`, so one agent can be resumed while the rest stay paused.
const PAUSE = script(
  'always',
  /* lua */ `
  if ARGV[1] == '*' then redis.call('DEL', P .. 'paused') end
  redis.call('HSET', P .. 'paused', ARGV[1], ARGV[2])`,
);

export async function setPaused(store: Store, agent: string | undefined, paused: boolean): Promise<void> {
  await store.run(PAUSE, agent ?? '*', paused ? 1 : 0);
  if (!paused) await liftHolds(store);
}

export interface Hold {
  model: string;
  until: string;
  cause: string;
}

export interface Census {
  counts: { agent: string; status: Status; reason: string; count: number }[];
  paused: Map<string, boolean>;
  holds: Hold[];
}

const CENSUS = script(
  'read',
  /* lua */ `
  local all, holds = redis.call('HGETALL', P .. 'holds'), {}
  for i = 1, #all, 2 do
    if tonumber(all[i + 1]) > now() then
      holds[#holds + 1] = { all[i], all[i + 1], redis.call('HGET', P .. 'hold-causes', all[i]) }
    end
  end
  return { redis.call('HGETALL', P .. 'counts'), redis.call('HGETALL', P .. 'paused'), holds }`,
);

export async function takeCensus(store: Store): Promise<Census> {
  const [counts, paused, holds] = await store.run<[string[], string[], [string, string, string][]]>(CENSUS);
  return {
    counts: pairs(counts)
      .map(([group, count]) => {
        const [agent, status, reason] = group.split('|') as [string, Status, string];
        return { agent, status, reason, count: Number(count) };
      })
      .filter(({ agent }) => agent !== '*'),
    paused: new Map(pairs(paused).map(([agent, flag]) => [agent, flag === '1'])),
    holds: holds.map(([model, until, cause]) => ({ model, until: new Date(Number(until)).toISOString(), cause })),
  };
}
