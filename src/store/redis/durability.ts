import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { describeRedis } from './address.ts';
import { RedisFault, redisFault } from './faults.ts';
import type { Link } from './link.ts';
import { ReplicaWatch } from './replica-watch.ts';
import { SharedWait, WAIT_MS } from './shared-wait.ts';

export const confirmSchema = z
  .union([z.boolean(), z.stringbool()], 'use true or false')
  .prefault(() => process.env.STEPHERD_CONFIRM_INTENTS || true);

/** A client promises an answer within five seconds. */
export const CONFIRM_MS = 4500;
const PAUSE_MS = 1000;
const HOLD_UP_SHOWN_MS = 15_000;

const NO_REPLICA = 'has no replica that confirms its writes, so work is waiting: check the replicas.';
const NO_DISK =
  'does not sync its disk in time, so "once" calls are waiting: set appendfsync to always, and check the disk.';
const MOVED = 'dropped the connection before a write was confirmed, so a fail-over may have lost it: send it again.';

/** Redis answers before a write has reached a replica or its disk. This waits until the write would outlive the server. */
export class Durability {
  readonly watch: ReplicaWatch;
  readonly #link: Link;
  readonly #replica: SharedWait;
  readonly #disk: SharedWait;
  #holdUp?: { message: string; at: number };

  constructor(link: Link) {
    this.#link = link;
    this.watch = new ReplicaWatch(link);
    this.#replica = new SharedWait(link, async (redis) => (await redis.wait(1, WAIT_MS)) > 0);
    this.#disk = new SharedWait(link, async (redis) => {
      const [synced] = (await redis.call('WAITAOF', 1, 0, WAIT_MS)) as number[];
      return synced === 1;
    });
  }

  /** Why this process's work is waiting, if it is. */
  get holdUp(): string | undefined {
    return this.#holdUp && Date.now() - this.#holdUp.at < HOLD_UP_SHOWN_MS ? this.#holdUp.message : undefined;
  }

  /** See `Store.replicated`. */
  replicated(since: number, withinMs = CONFIRM_MS): Promise<void> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(this.#fault(NO_REPLICA)), withinMs);
      this.#confirm(since, false)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }

  /** See `Store.isConfirmed`. */
  async isConfirmed(since: number, orOnDisk: boolean): Promise<boolean> {
    const paused = performance.now() + PAUSE_MS;
    try {
      await this.#confirm(since, orOnDisk);
      return true;
    } catch {
      // The step comes back at once, and must not spin on a wait that Redis refuses.
      if (since === this.#link.connection) await sleep(Math.max(paused - performance.now(), 0), 0, { ref: false });
      return false;
    }
  }

  close(): void {
    this.#replica.close();
    this.#disk.close();
  }

  async #confirm(since: number, orDisk: boolean): Promise<void> {
    const { runId, expectsReplica, canWaitForDisk } = await this.watch.primary().catch(this.#failed);
    const waits = expectsReplica || (orDisk && canWaitForDisk);
    if (since !== this.#link.connection && (waits || this.watch.hasExpectedReplica)) throw this.#fault(MOVED);
    if (!waits) return;

    const answer = await (expectsReplica ? this.#replica : this.#disk).join(runId).catch(this.#failed);
    if (answer === 'moved') throw this.#fault(MOVED);
    if (answer === 'late') throw this.#heldUpBy(this.#fault(expectsReplica ? NO_REPLICA : NO_DISK));
    this.#holdUp = undefined;
  }

  readonly #failed = (error: unknown): never => {
    const { message } = redisFault(this.#link.redisUrl, error);
    throw this.#heldUpBy(new RedisFault(`Writes cannot be confirmed, so work is waiting. ${message}`));
  };

  #fault(problem: string): RedisFault {
    return new RedisFault(`Redis at ${describeRedis(this.#link.redisUrl)} ${problem}`);
  }

  #heldUpBy(fault: RedisFault): RedisFault {
    this.#holdUp = { message: fault.message, at: Date.now() };
    this.#link.outage.warn(fault.message);
    return fault;
  }
}
