/** Which workers are alive, what they serve, the prompts that they have, and which of them does each chore. */
import { z } from 'zod';
import type { Prompt } from '../../agent/agent.ts';
import { flag, jsonOf } from '../lua/replies.ts';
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

const workers = z.array(jsonOf<WorkerInfo>());
const live = script('fleet/live-workers', { access: 'read', reply: workers });
const beat = script('fleet/beat', {
  args: { id: 'text', info: 'text', ttlMs: 'number', versions: 'list', prompts: 'list' },
  reply: workers.optional(),
});

/** Takes or renews the right to do a chore, so that one worker does it at a time. With no `forMs`, lets it go. */
export const holdLease = script('fleet/lease', {
  args: { chore: 'text', workerId: 'text', forMs: 'number?' },
  reply: flag,
});

/** Deletes one prompt that no worker has had for `retentionMs`. If a kept run may use it, it gets as long again. */
export const expirePrompt = script('fleet/expire-prompt', { args: { retentionMs: 'number' } });

/** Also forgets dead workers, and gives the live ones. The prompts' texts are sent only if Redis lacks any. */
export async function announceWorker(
  store: Store,
  worker: WorkerInfo,
  ttlMs: number,
  prompts: Prompt[],
): Promise<WorkerInfo[]> {
  // A worker of format 1 finds the daily cap only if it is the last field.
  const { dailyUsd, ...rest } = worker;
  const info = JSON.stringify({ ...rest, dailyUsd });
  const news = { id: worker.id, info, ttlMs, versions: prompts.map(({ version }) => version) };
  const send = (texts: string[]): Promise<WorkerInfo[] | undefined> => beat(store, { ...news, prompts: texts });
  return (await send([])) ?? (await send(prompts.map((prompt) => JSON.stringify(prompt)))) ?? [];
}

/** The lowest daily cap of the live workers binds them all. */
export function lowestDailyUsd(live: WorkerInfo[]): number | undefined {
  const caps = live.flatMap(({ dailyUsd }) => dailyUsd ?? []);
  return caps.length > 0 ? Math.min(...caps) : undefined;
}

export async function retireWorker(store: Store, id: string): Promise<void> {
  await store.send((redis) => redis.hdel(store.key('workers'), id));
}

export async function liveWorkers(store: Store): Promise<WorkerInfo[]> {
  return (await live(store)).sort((a, b) => Date.parse(a.startedAt) - Date.parse(b.startedAt));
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
