/** What workers share: who is alive, the prompts in use, and what is paused or held. */
import type { Prompt } from '../agent/agent.ts';
import type { Status } from '../run/run.ts';
import { pairs, script } from './script.ts';
import type { Store } from './store.ts';

export interface WorkerInfo {
  id: string;
  host: string;
  pid: number;
  startedAt: string;
  agents: ServedAgent[];
  /** The cap on the whole fleet's spending in a day that this worker was given. */
  dailyUsd?: number;
}

export interface ServedAgent {
  name: string;
  model: string;
  tools: string[];
  /** Set if it, or a sub-agent, has any. */
  serverTools?: true;
  concurrency: number;
  /** Steps under way. */
  active: number;
  /** Why this worker takes none of the agent's steps. */
  held?: string;
  groupConcurrency?: number;
  /** The ids of its schedules. Unset if this worker leaves schedules alone. */
  schedules?: string[];
}

const BEAT = script(
  'always',
  /* lua */ `
  local id, info, ttl, dailyUsd = unpack(ARGV, 1, 4)
  redis.call('HSET', P .. 'workers', id, string.format('%d', now() + ttl) .. ' ' .. info)
  local lacksPrompts = false
  for i = 5, #ARGV, 2 do
    if ARGV[i + 1] ~= '' then redis.call('HSETNX', P .. 'prompts', ARGV[i], ARGV[i + 1])
    elseif redis.call('HEXISTS', P .. 'prompts', ARGV[i]) == 0 then lacksPrompts = true end
    redis.call('ZADD', P .. 'prompts-served', 'GT', now() + ttl, ARGV[i])
  end
  if lacksPrompts then return 'lacks_prompts' end

  local lowest, workers = dailyUsd, redis.call('HGETALL', P .. 'workers')
  for i = 1, #workers, 2 do
    local usd = string.match(workers[i + 1], '"dailyUsd":([^,}]+)}$')
    if tonumber(string.match(workers[i + 1], '^%d+')) <= now() then redis.call('HDEL', P .. 'workers', workers[i])
    elseif usd and tonumber(usd) < (tonumber(lowest) or math.huge) then lowest = usd end
  end
  return lowest`,
);

/** Also forgets dead workers, and gives the lowest daily cap of the live ones, which binds them all. */
export async function announceWorker(
  store: Store,
  worker: WorkerInfo,
  ttlMs: number,
  prompts: Prompt[],
): Promise<number | undefined> {
  const { dailyUsd, ...rest } = worker;
  const info = JSON.stringify({ ...rest, dailyUsd }); // last, where the script looks for it
  const beat = (textOf: (prompt: Prompt) => string): Promise<string> =>
    store.run(BEAT, worker.id, info, ttlMs, dailyUsd ?? '', ...prompts.flatMap((one) => [one.version, textOf(one)]));
  const answer = await beat(() => '');
  return Number(answer === 'lacks_prompts' ? await beat(JSON.stringify) : answer) || undefined;
}

export async function retireWorker(store: Store, id: string): Promise<void> {
  await store.send((redis) => redis.hdel(store.key('workers'), id));
}

const WORKERS = script(
  'read',
  /* lua */ `
  local live = {}
  for _, entry in ipairs(redis.call('HVALS', P .. 'workers')) do
    local expires, info = string.match(entry, '^(%d+) (.*)$')
    if tonumber(expires) > now() then live[#live + 1] = info end
  end
  return live`,
);

export async function liveWorkers(store: Store): Promise<WorkerInfo[]> {
  const workers = (await store.run<string[]>(WORKERS)).map((info): WorkerInfo => JSON.parse(info));
  return workers.sort((a, b) => a.startedAt.localeCompare(b.startedAt));
}

/** How many of each agent's steps the fleet can work on at once. */
export async function slotsByAgent(store: Store): Promise<Map<string, number>> {
  const slots = new Map<string, number>();
  for (const { name, concurrency } of (await liveWorkers(store)).flatMap(({ agents }) => agents)) {
    slots.set(name, (slots.get(name) ?? 0) + concurrency);
  }
  return slots;
}

export async function readPrompt(store: Store, version: string): Promise<Prompt | undefined> {
  const json = await store.send((redis) => redis.hget(store.key('prompts'), version));
  return json ? JSON.parse(json) : undefined;
}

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

// An agent's own flag outranks `*`, so one agent can be resumed while the rest stay paused.
const PAUSE = script(
  'always',
  /* lua */ `
  if ARGV[1] == '*' then redis.call('DEL', P .. 'paused') end
  redis.call('HSET', P .. 'paused', ARGV[1], ARGV[2])`,
);

export async function setPaused(store: Store, agent: string | undefined, paused: boolean): Promise<void> {
  await store.run(PAUSE, agent ?? '*', paused ? 1 : 0);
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
