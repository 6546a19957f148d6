/**
 * Agents' schedules, as BullMQ job schedulers on the goals queue. Producers may have schedulers of their own there.
 *
 *   last-ticks   hash  by schedule: when its latest tick was taken, and that tick's run
 */
import type { Schedule } from '../../agent/schedule.ts';
import { fingerprint, type Json } from '../../base/json.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

export interface InstalledSchedule {
  id: string;
  agent: string;
  cron: string;
  timeZone: string;
  nextAt: string;
  /** False if someone has deleted the job of its next tick, without which it never ticks again. */
  hasJob: boolean;
}

export interface Tick {
  schedule: string;
  agent: string;
  atMs: number;
}

const ID = /^schedule\.([\w-]+)\.[\w-]+$/;

/** The same on every worker that has the same schedule, wherever it stands in the list. */
export function scheduleId(agent: string, { cron, timeZone = 'UTC', goal, context = {} }: Schedule): string {
  return `schedule.${agent}.${fingerprint([cron, timeZone, goal, context] as Json).slice(0, 12)}`;
}

/** The tick that a job of the goals queue stands for, if any. */
export function tickOf(jobId: string): Tick | undefined {
  const [, schedule = '', atMs] = /^repeat:(.+):(\d+)$/.exec(jobId) ?? [];
  const agent = ID.exec(schedule)?.[1];
  return agent ? { schedule, agent, atMs: Number(atMs) } : undefined;
}

export async function installSchedule(store: Store, agent: string, schedule: Schedule): Promise<void> {
  const { cron: pattern, timeZone: tz = 'UTC', goal, context } = schedule;
  const template = { name: 'goal', data: { agent, goal, context } };
  await store.goalsQueue().upsertJobScheduler(scheduleId(agent, schedule), { pattern, tz }, template);
}

export async function removeSchedule(store: Store, id: string): Promise<void> {
  await store.goalsQueue().removeJobScheduler(id);
  await store.send((redis) => redis.hdel(store.key('last-ticks'), id));
}

// BullMQ's own listing would also fetch every goal and context.
const LIST = script(
  'read',
  /* lua */ `
  local all, rows = redis.call('ZRANGE', ARGV[1], 0, -1, 'WITHSCORES'), {}
  for i = 1, #all, 2 do
    local key = ARGV[1] .. ':' .. all[i]
    rows[#rows + 1] = { all[i], all[i + 1], redis.call('EXISTS', key .. ':' .. all[i + 1]), unpack(redis.call('HMGET', key, 'pattern', 'tz')) }
  end
  return rows`,
);

/** Soonest first. */
export async function listSchedules(store: Store): Promise<InstalledSchedule[]> {
  const rows = await store.run<[string, string, number, string, string][]>(LIST, `bull:${store.goalsQueueName}:repeat`);
  return rows.flatMap(([id, nextMs, jobs, cron, timeZone]) => {
    const agent = ID.exec(id)?.[1];
    return agent
      ? { id, agent, cron, timeZone, nextAt: new Date(Number(nextMs)).toISOString(), hasJob: jobs === 1 }
      : [];
  });
}

const TAKE_TICK = script(
  'write',
  /* lua */ `
  local schedule, id, dueAt, takenAt = unpack(ARGV)
  local lastAt, last = string.match(redis.call('HGET', P .. 'last-ticks', schedule) or '', '^(%d+) (.+)')
  if last == id then return 'taken' end
  if last and tonumber(dueAt) <= tonumber(lastAt) then return 'made_up' end
  local run = last and load(last)
  if run and run.status == 'queued' and run.steps == 0 then return 'piling_up' end
  redis.call('HSET', P .. 'last-ticks', schedule, takenAt .. ' ' .. id)
  return 'taken'`,
);

/** A tick's run makes up for all that were due when it was taken, and none is taken until that run has begun. */
export function takeTick(store: Store, tick: Tick, runId: string): Promise<'taken' | 'made_up' | 'piling_up'> {
  // Ticks come due by the workers' clocks, not by Redis's.
  return store.run(TAKE_TICK, tick.schedule, runId, tick.atMs, Date.now());
}
