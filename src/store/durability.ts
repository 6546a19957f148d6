import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { redisFault } from './faults.ts';
import { infoField } from './fitness.ts';
import type { Store } from './store.ts';

interface Intent {
  key: string;
  claimId: string;
}

// With `appendfsync everysec`, a write can be two seconds from the disk.
const WAIT_MS = 2500;
const REPLICA_GRACE_MS = 10_000;
const STALE_MS = 60_000;

// WAIT covers only what its own connection wrote. And after a fail-over, this server may not have the intent at all.
const REWRITE = /* lua */ `#!lua flags=allow-oom
local found = {}
for index, key in ipairs(KEYS) do
  found[index] = redis.call('HGET', key, 'claim') == ARGV[index] and 1 or 0
  if found[index] == 1 then redis.call('HSET', key, 'claim', ARGV[index]) end
end
return found`;

/** Waits until the intents of `once` calls would survive the loss of the primary. One wait serves all that are ready. */
export class Durability {
  readonly #store: Store;
  #redis?: Redis;
  #last: Promise<unknown> = Promise.resolve();
  #next?: { intents: Intent[]; confirmed: Promise<boolean[]> };
  #hadReplica = false;
  #alone?: { since: number; seen: number };

  constructor(store: Store) {
    this.#store = store;
  }

  /** False if the call must not start yet. */
  async confirm(intent: Intent): Promise<boolean> {
    if (!this.#next) {
      const intents: Intent[] = [];
      const confirmed = this.#last.then(() => {
        this.#next = undefined;
        return this.#round(intents).catch((error) => this.#failed(error));
      });
      this.#next = { intents, confirmed };
      this.#last = confirmed;
    }
    const { intents, confirmed } = this.#next;
    const index = intents.push(intent) - 1;
    return (await confirmed)[index] ?? false;
  }

  close(): void {
    this.#redis?.disconnect();
  }

  async #round(intents: Intent[]): Promise<boolean[]> {
    if (!this.#store.isOpen) return [];
    // A connection of its own, since WAIT blocks it.
    this.#redis ??= this.#store.redis.duplicate({ commandTimeout: 2 * WAIT_MS }).on('error', () => {});
    const redis = this.#redis;
    const args = [...intents.map(({ key }) => key), ...intents.map(({ claimId }) => claimId)];
    const [{ found, stream }, info] = await Promise.all([
      redis
        .eval(REWRITE, intents.length, ...args)
        .then((found) => ({ found: found as number[], stream: redis.stream })),
      redis.info('server', 'persistence', 'replication'),
    ]);

    if (this.#expectsReplica(info)) {
      if ((await redis.wait(1, WAIT_MS)) === 0) {
        this.#store.outage.warn(
          'No replica of Redis confirms its writes, so "once" calls are waiting: check the replicas.',
        );
        return [];
      }
    } else if (canWaitForDisk(info)) {
      const [synced] = (await redis.call('WAITAOF', 1, 0, WAIT_MS)) as number[];
      // With `appendfsync no` it never would, and INFO does not tell.
      if (!synced) {
        this.#store.outage.warn(
          'Redis was too slow to sync its disk, so a "once" call began unconfirmed: check appendfsync.',
        );
      }
    }
    // A wait that was sent again on a new connection has confirmed nothing.
    return redis.stream === stream ? found.map(Boolean) : [];
  }

  /** A primary that has just lost its replica may be one that has been replaced, and does not know yet. */
  #expectsReplica(info: string): boolean {
    if (info.includes('state=online')) {
      this.#hadReplica = true;
      this.#alone = undefined;
      return true;
    }
    if (!this.#hadReplica && !this.#store.redis.options.sentinels) return false;

    const now = Date.now();
    const since = this.#alone && now - this.#alone.seen < STALE_MS ? this.#alone.since : now;
    this.#alone = { since, seen: now };
    if (now - since < REPLICA_GRACE_MS) return true;
    this.#hadReplica = false;
    this.#store.outage.warn('Redis has lost its replica, so "once" calls now begin without one: bring it back.');
    return false;
  }

  async #failed(error: unknown): Promise<boolean[]> {
    const { outage, redisUrl } = this.#store;
    outage.warn(`"once" calls wait until their intents are confirmed. ${redisFault(redisUrl, error).message}`);
    await sleep(1000, undefined, { ref: false });
    return [];
  }
}

/** WAITAOF came with Redis 7.2, which is also the version that Valkey gives. */
function canWaitForDisk(info: string): boolean {
  const [major = 0, minor = 0] = infoField(info, 'redis_version').split('.').map(Number);
  return infoField(info, 'aof_enabled') === '1' && (major > 7 || minor >= 2);
}
