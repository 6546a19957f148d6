/** What we do to the agents' queues beside adding and taking jobs. */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { count, record } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

/** `depth` counts the steps that are due, and wait for a worker. */
const queueReading = record({ agent: z.string(), depth: count, oldestWaitMs: count });
export type QueueReading = z.output<typeof queueReading>;

export const JOBS_A_CHECK = 500;
const LOCKED_TRIES = 40;

/**
 * Adds the missing jobs of the runs in one `set` that were last looked at `ageMs` ago or more. `unconfirmed` catches a
 * job that is overdue; `confirmed` is a slow audit, for jobs that someone has deleted.
 */
export const restoreJobs = script('runs/restore-jobs', {
  args: { set: 'text', ageMs: 'number', most: 'number' },
  reply: record({ checked: count, restored: count }),
});

/** Wakes a worker for each of these agents that has a job due, and gives those that have a job under way. */
export const nudgeQueues = script('bullmq/nudge', { args: { agents: 'list' }, reply: z.array(z.string()) });

export const readQueues = script('bullmq/measure-queues', {
  access: 'read',
  args: { agents: 'list' },
  reply: z.array(queueReading),
});

/** The job that ended a run stays locked for a moment longer. */
export async function removeJob(store: Store, agent: string, jobId: string): Promise<void> {
  for (let tries = 0; tries < LOCKED_TRIES; tries += 1) {
    if (await store.send(() => store.queue(agent).remove(jobId))) return;
    await sleep(50);
  }
}
