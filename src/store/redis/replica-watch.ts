import { z } from 'zod';
import { bareScript } from '../lua/call.ts';
import { directly, type Link } from './link.ts';
import { parseInfo } from './server-info.ts';

/** What the store's connection has learnt of its server. */
interface Primary {
  /** Differs between servers, and after a restart. */
  runId: string;
  /** A replica is online, or was until a moment ago. */
  expectsReplica: boolean;
  canWaitForDisk: boolean;
}

const FRESH_MS = 1000;
const GRACE_MS = 10_000;

// The state is kept in Redis so that a command that lives for a second follows the same clock as a worker.
const noteReplica = bareScript('redis/note-replica', {
  args: { isOnline: 'flag', graceMs: 'number' },
  reply: z.string(),
});

/** Knows whether writes must wait for a replica. It asks alongside a write, so that asking costs no round trip. */
export class ReplicaWatch {
  /** Once true, a new connection may lead to another server, which lacks some writes. */
  hasExpectedReplica = false;
  readonly #link: Link;
  #primary?: Promise<Primary>;
  #askedAt = 0;
  #expectsReplica = false;

  constructor(link: Link) {
    this.#link = link;
    link.redis.on('close', () => {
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
    const { redis, key } = this.#link;
    const [info, noted] = await Promise.all([
      redis.info('server', 'persistence', 'replication'),
      redis.get(key('replica')),
    ]);
    const expectsReplica = (await this.#note(info.includes('state=online'), noted)) !== 'gone';
    if (this.#expectsReplica && !expectsReplica)
      this.#link.outage.warn('Redis has lost its replica, so work now goes on without one: bring it back.');
    this.#expectsReplica = expectsReplica;
    this.hasExpectedReplica ||= expectsReplica;
    return { runId: parseInfo(info).run_id ?? '', expectsReplica, canWaitForDisk: canWaitForDisk(info) };
  }

  /** A primary that has just lost its replica may be one that has been replaced, and does not know yet. */
  async #note(isOnline: boolean, noted: string | null): Promise<string> {
    const { redis } = this.#link;
    if (noted === (isOnline ? 'online' : 'gone')) return noted;
    if (!isOnline && !noted && !this.#expectsReplica && !redis.options.sentinels) return 'gone';
    return noteReplica(directly(this.#link, redis), { isOnline, graceMs: GRACE_MS });
  }
}

/** WAITAOF came with Redis 7.2, which is also the version that Valkey gives. */
function canWaitForDisk(info: string): boolean {
  const { redis_version = '', aof_enabled } = parseInfo(info);
  const [major = 0, minor = 0] = redis_version.split('.').map(Number);
  return aof_enabled === '1' && (major > 7 || minor >= 2);
}
