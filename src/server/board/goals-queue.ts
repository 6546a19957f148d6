import type { QueueType } from '@bull-board/api/typings/app';
import type { Job } from 'bullmq';
import { z } from 'zod';
import { loadBullmq } from '../../run/libraries.cjs';
import { nameSchema, runIdSchema } from '../../run/names.ts';
import type { Store } from '../../store/store.ts';
import { runPath } from '../pages/paths.ts';
import { ViewedQueue } from './viewed-queue.ts';

const GOAL_CHARS = 500;

/** The goals that producers have added and that are not runs yet. */
export class GoalsQueue extends ViewedQueue {
  /** As "bullmq", it would be searched for flows, which reads each job's data in BullMQ's own way. */
  override readonly type: QueueType = 'bull';

  constructor(store: Store) {
    super(
      store,
      store.goalsQueueName,
      {
        description: 'Goals from BullMQ producers. Each becomes a run, or else a dead letter.',
        externalJobUrl: ({ data }) => ({ displayText: 'Run', href: data.id ? runPath(data.id) : '/runs' }),
      },
      GuardedGoals,
    );
  }

  /** No agent's name has a space. */
  override getName(): string {
    return 'new goals';
  }
}

/** Every job that the board shows is read here, so here is where it loses its `context`. */
class GuardedGoals extends loadBullmq().Queue<unknown> {
  override async getJob(id: string): Promise<Job | undefined> {
    const stored = await this.getBackend().getJobData(id);
    if (!stored) return undefined;
    // An error's text may quote the data.
    const shown = { ...stored, data: JSON.stringify(describeGoal(stored.data)), failedReason: '', stacktrace: '[]' };
    return loadBullmq().Job.fromJSON(this, shown, id);
  }
}

const shownSchema = z.object({
  agent: nameSchema.optional().catch(undefined),
  id: runIdSchema.optional().catch(undefined),
  goal: z
    .unknown()
    .transform((goal) => (typeof goal === 'string' ? goal : JSON.stringify(goal))?.slice(0, GOAL_CHARS))
    .optional(),
});

function describeGoal(data: string): object {
  try {
    return shownSchema.parse(JSON.parse(data));
  } catch {
    return { problem: 'The data is not a JSON object, so it will become a dead letter.' };
  }
}
