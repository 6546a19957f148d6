import type { JobStatus, QueueJobJson } from '@bull-board/api/typings/app';
import type { AgentStatus } from '../../client/status.ts';
import { type StepJob, stepsQueueName } from '../../store/bullmq/queues.ts';
import type { Store } from '../../store/store.ts';
import type { JobSummary } from '../../worker/step/process-job.ts';
import { runPath } from '../pages/paths.ts';
import { ViewedQueue } from './viewed-queue.ts';

/** One agent's steps queue, under the agent's name. */
export class StepsQueue extends ViewedQueue {
  /** The agent's status, read anew for each request. An agent with no run and no worker left has none, and is not shown. */
  status: AgentStatus | undefined;
  readonly #agent: string;

  constructor(store: Store, agent: string) {
    super(store, stepsQueueName(store.namespace, agent), {
      externalJobUrl: ({ data }) => ({ displayText: 'Run', href: runPath(data.run) }),
    });
    this.#agent = agent;
    this.setVisibilityGuard(() => this.status !== undefined);
    this.setFormatter('name', (job: QueueJobJson) => describeJob(agent, job.data, job.returnvalue));
    this.setFormatter('data', ({ run, step }: StepJob) => ({ agent, run, step }));
  }

  override getName(): string {
    return this.#agent;
  }

  override getDescription(): string {
    const { workers = 0, held } = this.status ?? {};
    const served = workers === 0 ? 'No worker serves this agent.' : `${workers} worker${workers === 1 ? '' : 's'}.`;
    return held ? `${served} Held: ${held}` : served;
  }

  /** A step has no children, and a failure is the run's: it shows among the dead letters. */
  override getJobStatuses(): JobStatus[] {
    return ['active', 'waiting', 'prioritized', 'delayed', 'completed'];
  }

  override async isPaused(): Promise<boolean> {
    return this.status?.paused ?? false;
  }
}

function describeJob(agent: string, { run, step }: StepJob, summary: JobSummary | null): string {
  return [agent, run, `step ${step}`, summary?.tools.join(', '), summary?.outcome].filter(Boolean).join(' · ');
}
