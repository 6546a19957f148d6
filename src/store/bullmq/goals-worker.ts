import type { Job, JobJson } from 'bullmq';
import type { Store } from '../store.ts';
import { INTAKE_TOKEN, JOB_LOCK_MS, lookAhead } from './goals-queue.ts';
import { repeatStrategy } from './next-tick.ts';
import { QueueWorker } from './queue-worker.ts';
import { goalsQueueName } from './queues.ts';

/**
 * BullMQ's part in the intake: delays, priorities, schedulers and the waiting for jobs. It is driven by hand, and checks
 * for no stalled job, since it would put those back out of order.
 */
export class GoalsWorker extends QueueWorker<unknown, void> {
  readonly #store: Store;

  constructor(store: Store) {
    super(goalsQueueName(store.namespace), undefined, {
      store,
      lockDuration: JOB_LOCK_MS,
      settings: { repeatStrategy },
    });
    this.#store = store;
  }

  /** Makes the next jobs active. If the last call found none, it first waits a few seconds for one. */
  async activate(): Promise<void> {
    // biome-ignore lint/complexity/useLiteralKeys: BullMQ keeps private the wait for a limit that a producer has set.
    await this['waitForRateLimit']();
    await this.getNextJob(INTAKE_TOKEN);
  }

  /** BullMQ adds a scheduler's next job just after it makes one active, and that process may have died in between. */
  async scheduleNext(id: string): Promise<void> {
    const json = await this.#store.send(() => this.getBackend().getJobData(id));
    if (json) await this.nextJobFromJobData(json, id, INTAKE_TOKEN);
  }

  /** Deletes the job, whatever its producer asked for: it holds a context. Another intake may have done so already. */
  async finish(id: string): Promise<void> {
    const job = this.#jobOf(id);
    await this.#store.outage
      .outlast(() => job.moveToCompleted(undefined, INTAKE_TOKEN, false))
      // BullMQ will not complete some jobs of a flow, and one that stayed active would hold up all the rest.
      .catch((error: Error) => job.moveToFailed(error, INTAKE_TOKEN, false))
      .catch(() => {});
  }

  async putOff(id: string, forMs: number): Promise<void> {
    await this.#jobOf(id).moveToDelayed(Date.now() + forMs, INTAKE_TOKEN);
  }

  protected override async moveToActive(token: string, name?: string): Promise<Job<unknown, void>> {
    const count = await lookAhead(this.#store);
    const jobs = await Promise.all(Array.from({ length: count }, () => super.moveToActive(token, name)));
    return jobs[0] as Job<unknown, void>;
  }

  /** BullMQ would parse the data, and throw if it is not JSON. */
  protected override createJob(json: JobJson, jobId: string): Job<unknown, void> {
    return super.createJob({ ...json, data: '{}' }, jobId);
  }

  #jobOf(id: string): Job<unknown, void> {
    return new this.Job(this, '', {}, { removeOnComplete: true, removeOnFail: true }, id);
  }
}
