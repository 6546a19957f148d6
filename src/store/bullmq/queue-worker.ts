import type { Job, Processor, Worker, WorkerOptions } from 'bullmq';
import { loadBullmq } from '../../base/libraries.cjs';
import type { Outage } from '../redis/outage.ts';
import type { Store } from '../store.ts';

const RETRY_MS = 1000;

/** A stall is seen by the second check after the lock has expired, at the latest. */
export function stallCheckMs(lockMs: number): number {
  return Math.min(Math.ceil(lockMs / 3), 2000);
}

/** A BullMQ worker that waits while Redis refuses its commands, and can be stopped without Redis. */
export class QueueWorker<Data, Result> extends loadBullmq().Worker<Data, Result> {
  readonly #outage: Outage;

  constructor(
    name: string,
    processor: Processor<Data, Result> | undefined,
    { store, ...options }: Omit<WorkerOptions, 'connection'> & { store: Store },
  ) {
    super(name, processor, { ...options, connection: store.redis, runRetryDelay: RETRY_MS });
    this.#outage = store.outage;
  }

  /** Puts back the jobs whose locks have run out. BullMQ would poll for those by itself, for each queue. */
  async rescueStalled(): Promise<void> {
    await this.getBackend().moveStalledJobsToWait();
  }

  /** BullMQ frees its lock timer and blocking connection only once Redis answers, and both keep a process alive. */
  abandon(): void {
    const backend = this.getBackend();
    // If that connection had gone silent, BullMQ is about to open it again.
    const keptShut = backend.blockingClient?.then((client) => client.on('connecting', () => client.disconnect()));
    Promise.all([keptShut, this.lockManager.close(), backend.close(true)]).catch(() => {});
  }

  /** BullMQ would send a refused fetch again at once, thousands of times a second. */
  protected override async moveToActive(token: string, name?: string): Promise<Job<Data, Result>> {
    try {
      return await super.moveToActive(token, name);
    } catch (error) {
      if (!this.closing) await this.delay();
      throw error;
    }
  }

  /** With no argument, the pause after a refused wait for jobs. */
  override delay(ms = RETRY_MS, controller?: Parameters<Worker['delay']>[1]): Promise<void> {
    return super.delay(ms, controller);
  }

  /** BullMQ would fail a job whose finish Redis refuses. */
  protected override handleCompleted(
    ...args: Parameters<Worker<Data, Result>['handleCompleted']>
  ): ReturnType<Worker<Data, Result>['handleCompleted']> {
    return this.#outage.outlast(() => super.handleCompleted(...args));
  }
}
