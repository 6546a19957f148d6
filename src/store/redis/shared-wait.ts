import type { Redis } from 'ioredis';
import { directly, type Link, probe } from './link.ts';
import { parseInfo } from './server-info.ts';

/** With `appendfsync everysec`, a write can be two seconds from the disk. */
export const WAIT_MS = 2500;

interface Round {
  runId?: string;
  confirmed: boolean;
}

/** `WAIT` or `WAITAOF`, on a connection of its own, since they block it. One wait serves all who asked before it began. */
export class SharedWait {
  readonly #link: Link;
  readonly #wait: (redis: Redis) => Promise<boolean>;
  #redis?: Redis;
  #last: Promise<unknown> = Promise.resolve();
  #next?: Promise<Round>;

  constructor(link: Link, wait: (redis: Redis) => Promise<boolean>) {
    this.#link = link;
    this.#wait = wait;
  }

  /** Waits for all that the server with this run id has taken so far. */
  async join(runId: string): Promise<'confirmed' | 'late' | 'moved'> {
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
    if (!this.#link.isOpen) throw new Error('Connection is closed.');
    this.#redis ??= this.#connect();
    const redis = this.#redis;
    const [markedOn, info, confirmed] = await Promise.all([
      // A wait covers what its own connection has written, and with that all that the server took before.
      probe(directly(this.#link, redis)).then(() => redis.stream),
      redis.info('server'),
      this.#wait(redis),
    ]);
    // A wait that was sent again on a new connection has confirmed nothing.
    const runId = redis.stream === markedOn ? (parseInfo(info).run_id ?? '') : undefined;
    if (runId !== expectedRunId) this.close();
    return { runId, confirmed };
  }

  #connect(): Redis {
    const redis = this.#link.redis.duplicate({ enableOfflineQueue: true, commandTimeout: 2 * WAIT_MS });
    return redis.on('error', () => {});
  }
}
