import { BullMQAdapter } from '@bull-board/api/bullMQAdapter';
import type { QueueAdapterOptions } from '@bull-board/api/typings/app';
import type { Queue } from 'bullmq';
import { loadBullmq } from '../../base/libraries.cjs';
import type { Store } from '../../store/store.ts';

/** A BullMQ queue that the board only looks at. */
export class ViewedQueue extends BullMQAdapter {
  readonly #queue: Queue;

  constructor(
    store: Store,
    name: string,
    options: Partial<QueueAdapterOptions>,
    Kind: typeof Queue<unknown> = loadBullmq().Queue,
  ) {
    // Not `store.queue`, which writes the queue's settings as it opens.
    const queue = new Kind(name, {
      connection: store.redis,
      skipMetasUpdate: true,
      skipWaitingForReady: true,
      skipVersionCheck: true,
    });
    queue.on('error', () => {}); // the command that met it fails too
    super(queue, { ...options, readOnlyMode: true });
    this.#queue = queue;
  }

  close(): Promise<void> {
    return this.#queue.close();
  }
}
