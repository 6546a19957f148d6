import type { QueueType } from '@bull-board/api/typings/app';
import type { Job, JobJson, JobSchedulerJson, JobType, Queue } from 'bullmq';
import { loadBullmq } from '../../base/libraries.cjs';
import { formatBytes } from '../../base/limits.ts';
import { runIdSchema } from '../../run/names.ts';
import { type QueuedGoal, readQueuedGoal } from '../../store/bullmq/goals-queue.ts';
import { goalsQueueName } from '../../store/bullmq/queues.ts';
import { NO_PREVIEW, previewOfGoal } from '../../store/runs/previews.ts';
import type { Store } from '../../store/store.ts';
import { runPath } from '../pages/paths.ts';
import { ViewedQueue } from './viewed-queue.ts';

/** The goals that producers have added and that are not runs yet. */
export class GoalsQueue extends ViewedQueue {
  /** Bull Board searches a queue of type "bullmq" for flows, which reads each job's data in BullMQ's own way. */
  override readonly type: QueueType = 'bull';

  constructor(store: Store) {
    super(
      store,
      goalsQueueName(store.namespace),
      {
        description: 'Goals from BullMQ producers. Each becomes a run, or else a dead letter.',
        externalJobUrl: ({ data }) => ({
          displayText: 'Run',
          href: runIdSchema.safeParse(data.id).success ? runPath(data.id) : '/runs',
        }),
      },
      guardedGoals(store),
    );
  }

  /** The name has a space, which no agent's name can, so it never clashes with a steps queue. */
  override getName(): string {
    return 'new goals';
  }

  /** A job's logs are hidden, since a producer may have written a `context` or a secret there. */
  override async getJobLogs(): Promise<string[]> {
    return [];
  }
}

/** Every job that the board shows is read here, and is built only from what is known to hold no `context`. */
function guardedGoals(store: Store): typeof Queue<unknown> {
  const { Job, Queue } = loadBullmq();
  return class extends Queue<unknown> {
    override async getJob(id: string): Promise<Job | undefined> {
      const goal = await readQueuedGoal(store, id);
      if (!goal) return undefined;
      const { bytes: _bytes, payload: _payload, ...facts } = goal;
      return Job.fromJSON(this, { ...facts, id, data: describeGoal(goal), opts: {} } as JobJson, id);
    }

    /** Replaces BullMQ's own method, which would first fetch all the data of every job. */
    override async getJobs(types?: JobType[] | JobType, start = 0, end = -1, asc = false): Promise<Job[]> {
      const ids = await this.getRanges([types ?? []].flat(), start, end, asc);
      return (await Promise.all(ids.map((id) => this.getJob(id)))).filter((job) => job !== undefined);
    }

    /** A scheduler's template is a whole goal. Its next job shows what may be shown of that. */
    override async getJobSchedulers(start?: number, end?: number, asc?: boolean): Promise<JobSchedulerJson<unknown>[]> {
      return (await super.getJobSchedulers(start, end, asc)).map(({ template: _template, ...scheduler }) => scheduler);
    }
  };
}

function describeGoal({ payload, bytes }: QueuedGoal): string {
  if (payload === undefined)
    return JSON.stringify({ note: `The data is ${formatBytes(bytes)}, which is too much to show here.` });
  const preview = previewOfGoal(payload);
  if (preview !== NO_PREVIEW) return preview;
  return JSON.stringify({ problem: 'The data is not a JSON object, so it will become a dead letter.' });
}
