import { Worker } from 'bullmq';

/** A BullMQ worker that can be stopped without Redis. */
export class QueueWorker<Data, Result> extends Worker<Data, Result> {
  /** BullMQ frees its lock timer and blocking connection only once Redis answers, and both keep a process alive. */
  abandon(): void {
    Promise.all([this.lockManager.close(), this.getBackend().close(true)]).catch(() => {});
  }
}
