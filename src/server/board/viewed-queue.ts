import { BullMQAdapter } from '@bull-board/api/bullMQAdapter';
import type { QueueAdapterOptions } from '@bull-board/api/typings/app';
import type { Queue } from 'bullmq';
import { openQueue } from '../../store/bullmq/queues.ts';
import type { Store } from '../../store/store.ts';

/** A BullMQ queue that the board only looks at. */
export class ViewedQueue extends BullMQAdapter {
  readonly #queue: Queue;

  constructor(store: Store, name: string, options: Partial<QueueAdapterOptions>, Kind?: typeof Queue<unknown>) {
    // Not `store.queue`, which writes the queue's settings as it opens.
    const queue = openQueue(store.redis, name, { skipMetasUpdate: true }, Kind);
    super(queue, { ...options, readOnlyMode: true });
    this.#queue = queue;
  }

  close(): Promise<void> {
    return this.#queue.close();
  }
}
