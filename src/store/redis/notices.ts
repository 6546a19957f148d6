import type { Redis } from 'ioredis';
import type { Key } from '../keys.ts';
import type { Link } from './link.ts';

type Listener = (message: string) => void;

/**
 * Every subscription of a process, on one connection. A notice only hurries a reader: it can be lost, so each
 * listener is also called when its subscription takes effect, at first and after every reconnection.
 */
export class Notices {
  readonly #link: Link;
  readonly #listeners = new Map<string, Set<Listener>>();
  #redis?: Redis;

  constructor(link: Link) {
    this.#link = link;
  }

  /** Gives the function that stops listening. */
  listen(name: Key, listener: Listener): () => void {
    const channel = this.#link.key(name);
    const listeners = this.#listeners.get(channel) ?? new Set();
    this.#listeners.set(channel, listeners.add(listener));
    const redis = this.#connection();
    if (listeners.size === 1 && redis.status === 'ready') this.#subscribe(redis, channel);

    return () => {
      if (!listeners.delete(listener) || listeners.size > 0) return;
      this.#listeners.delete(channel);
      if (redis.status === 'ready') redis.unsubscribe(channel).catch(() => {});
    };
  }

  close(): void {
    this.#redis?.disconnect();
  }

  #connection(): Redis {
    if (this.#redis) return this.#redis;
    const redis = this.#link.redis.duplicate({ lazyConnect: false, autoResubscribe: false });
    redis.on('error', () => {});
    redis.on('message', (channel, message) => this.#tell(channel, message));
    redis.on('ready', () => {
      for (const channel of this.#listeners.keys()) this.#subscribe(redis, channel);
    });
    this.#redis = redis;
    return redis;
  }

  #subscribe(redis: Redis, channel: string): void {
    redis.subscribe(channel).then(
      () => this.#tell(channel, ''),
      () => {},
    );
  }

  #tell(channel: string, message: string): void {
    for (const listener of this.#listeners.get(channel) ?? []) listener(message);
  }
}
