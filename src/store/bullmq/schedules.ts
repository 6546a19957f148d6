/** Agents' schedules, as BullMQ job schedulers on the goals queue. Producers may have schedulers of their own there. */
import { z } from 'zod';
import type { Schedule } from '../../agent/schedule.ts';
import { fingerprint, type Json } from '../../base/json.ts';
import { count, flag, maybeText, record } from '../lua/replies.ts';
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

const list = script('bullmq/list-schedules', {
  access: 'read',
  reply: z.array(record({ id: z.string(), nextMs: count, hasJob: flag, pattern: maybeText, tz: maybeText })),
});

/** Soonest first. */
export async function listSchedules(store: Store): Promise<InstalledSchedule[]> {
  return (await list(store)).flatMap(({ id, nextMs, hasJob, pattern: cron = '', tz: timeZone = 'UTC' }) => {
    const agent = ID.exec(id)?.[1];
    return agent ? { id, agent, cron, timeZone, nextAt: new Date(nextMs).toISOString(), hasJob } : [];
  });
}

/** Says whether a tick starts a run: not if it was due before the last was taken, or that one's run has not begun. */
export const takeTick = script('bullmq/take-tick', {
  access: 'write',
  args: { schedule: 'text', runId: 'text', dueAt: 'number', takenAt: 'text' },
  reply: z.enum(['taken', 'made_up', 'piling_up']),
});
