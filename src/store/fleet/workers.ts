/** Which workers are alive, what they serve, and the prompts that they have. */
import type { Prompt } from '../../agent/agent.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

export interface WorkerInfo {
  id: string;
  host: string;
  pid: number;
  startedAt: string;
  /** The storage format that it writes. A worker of format 1 does not say. */
  format?: number;
  agents: ServedAgent[];
  /** The cap on the whole fleet's spending in a day that this worker was given. */
  dailyUsd?: number;
}

export interface ServedAgent {
  name: string;
  model: string;
  tools: string[];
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
  return workers.sort((a, b) => Date.parse(a.startedAt) - Date.parse(b.startedAt));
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
