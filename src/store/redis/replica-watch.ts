import type { Store } from '../store.ts';
import { infoField } from './requirements.ts';

/** What the store's connection has learnt of its server. */
export interface Primary {
  /** Differs between servers, and after a restart. */
  runId: string;
  /** A replica is online, or was until a moment ago. */
  expectsReplica: boolean;
  canWaitForDisk: boolean;
}

const FRESH_MS = 1000;
const GRACE_MS = 10_000;

// The key holds `online`, the time at which the replica was first missed, or `gone`. It is in Redis so that a command
// that lives for a second follows the same clock as a worker.
const NOTE_REPLICA = /* lua */ `#!lua flags=allow-oom
local state = ARGV[1]
if state ~= 'online' then
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local before = redis.call('GET', KEYS[1])
  local since = tonumber(before) or now
  state = (before == 'gone' or now - since >= ${GRACE_MS}) and 'gone' or string.format('%d', since)
end
redis.call('SET', KEYS[1], state)
return state`;

/** Knows whether writes must wait for a replica. It asks alongside a write, so that asking costs no round trip. */
export class ReplicaWatch {
  /** Once true, a new connection may lead to another server, which lacks some writes. */
  hasExpectedReplica = false;
  readonly #store: Store;
  #primary?: Promise<Primary>;
  #askedAt = 0;
  #expectsReplica = false;

  constructor(store: Store) {
    this.#store = store;
    store.redis.on('close', () => {
      this.#primary = undefined;
    });
  }

  /** To be called just before a write is sent. */
  refresh(): void {
    if (!this.#primary || performance.now() - this.#askedAt > FRESH_MS) void this.#ask();
  }

  primary(): Promise<Primary> {
    return this.#primary ?? this.#ask();
  }

  #ask(): Promise<Primary> {
    const primary = this.#read();
    this.#primary = primary;
    this.#askedAt = performance.now();
    primary.catch(() => {
      if (this.#primary === primary) this.#primary = undefined;
    });
    return primary;
  }

  async #read(): Promise<Primary> {
    const { redis, key, outage } = this.#store;
    const [info, noted] = await Promise.all([
      redis.info('server', 'persistence', 'replication'),
      redis.get(key('replica')),
    ]);
    const state = await this.#note(info.includes('state=online'), noted);
    const expectsReplica = state !== 'gone';
    if (this.#expectsReplica && !expectsReplica)
      outage.warn('Redis has lost its replica, so work now goes on without one: bring it back.');
    this.#expectsReplica = expectsReplica;
    this.hasExpectedReplica ||= expectsReplica;
    return { runId: infoField(info, 'run_id'), expectsReplica, canWaitForDisk: canWaitForDisk(info) };
  }

  /** A primary that has just lost its replica may be one that has been replaced, and does not know yet. */
  async #note(isOnline: boolean, noted: string | null): Promise<string> {
    const { redis, key } = this.#store;
    if (noted === (isOnline ? 'online' : 'gone')) return noted;
    if (!isOnline && !noted && !this.#expectsReplica && !redis.options.sentinels) return 'gone';
    return (await redis.eval(NOTE_REPLICA, 1, key('replica'), isOnline ? 'online' : 'missing')) as string;
  }
}

/** WAITAOF came with Redis 7.2, which is also the version that Valkey gives. */
function canWaitForDisk(info: string): boolean {
  const [major = 0, minor = 0] = infoField(info, 'redis_version').split('.').map(Number);
  return infoField(info, 'aof_enabled') === '1' && (major > 7 || minor >= 2);
}
