import type { Redis } from 'ioredis';
import type { Store } from '../store.ts';
import { batchWrites } from './connection.ts';
import { infoField } from './requirements.ts';

/** With `appendfsync everysec`, a write can be two seconds from the disk. */
export const WAIT_MS = 2500;

// A wait covers what its own connection has written, and with that all that the server took before.
const MARK = /* lua */ `#!lua flags=allow-oom
redis.call('SET', KEYS[1], 1, 'PX', 1000)`;

export type Confirmation = 'confirmed' | 'late' | 'moved';

interface Round {
  runId?: string;
  confirmed: boolean;
}

/** `WAIT` or `WAITAOF`, on a connection of its own, since they block it. One wait serves all who asked before it began. */
export class SharedWait {
  readonly #store: Store;
  readonly #wait: (redis: Redis) => Promise<boolean>;
  #redis?: Redis;
  #last: Promise<unknown> = Promise.resolve();
  #next?: Promise<Round>;

  constructor(store: Store, wait: (redis: Redis) => Promise<boolean>) {
    this.#store = store;
    this.#wait = wait;
  }

  /** Waits for all that the server with this run id has taken so far. */
  async join(runId: string): Promise<Confirmation> {
    if (!this.#next) {
      this.#next = this.#last.then(() => {
        this.#next = undefined;
        return this.#round(runId);
      });
      this.#last = this.#next.catch(() => this.close());
    }
    const round = await this.#next;
    if (round.runId !== runId) return 'moved';
    return round.confirmed ? 'confirmed' : 'late';
  }

  close(): void {
    this.#redis?.disconnect();
    this.#redis = undefined;
  }

  async #round(expectedRunId: string): Promise<Round> {
    if (!this.#store.isOpen) throw new Error('Connection is closed.');
    this.#redis ??= this.#connect();
    const redis = this.#redis;
    const [markedOn, info, confirmed] = await Promise.all([
      redis.eval(MARK, 1, this.#store.key('probe')).then(() => redis.stream),
      redis.info('server'),
      this.#wait(redis),
    ]);
    // A wait that was sent again on a new connection has confirmed nothing.
    const runId = redis.stream === markedOn ? infoField(info, 'run_id') : undefined;
    if (runId !== expectedRunId) this.close();
    return { runId, confirmed };
  }

  #connect(): Redis {
    const redis = this.#store.redis.duplicate({ enableOfflineQueue: true, commandTimeout: 2 * WAIT_MS });
    batchWrites(redis);
    return redis.on('error', () => {});
  }
}
