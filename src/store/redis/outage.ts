import { setTimeout as sleep } from 'node:timers/promises';
import { isOutage, RedisFault, redisFault, refusalOf } from './faults.ts';
import type { Link } from './link.ts';

const PROBE_MS = 500;
const REPEAT_MS = 30_000;

/** How a worker sits out a Redis that refuses it: one probe for all who wait, and one line in the log. */
export class Outage {
  readonly #link: Link;
  /** By refusal, since much still works on a Redis that is only full. */
  readonly #probes = new Map<string, Promise<void>>();
  readonly #lastSaid = new Map<string, number>();

  constructor(link: Link) {
    this.#link = link;
  }

  get isOn(): boolean {
    return this.#probes.size > 0;
  }

  /** Tries again for as long as Redis refuses and the store is open. While Redis is down, ioredis does the holding. */
  async outlast<Result>(commands: () => Promise<Result>): Promise<Result> {
    for (;;) {
      try {
        return await commands();
      } catch (error) {
        await this.passed(error as Error);
      }
    }
  }

  /** Waits until Redis no longer refuses in this way. Throws any other error again. */
  async passed(error: Error): Promise<void> {
    const refusal = refusalOf(error);
    if (!refusal || !this.#link.isOpen) throw error;
    this.report(error);
    if (!this.#probes.has(refusal)) this.#probes.set(refusal, this.#probe(refusal));
    await this.#probes.get(refusal);
  }

  /** Waits until a full Redis has room. */
  room(): Promise<void> {
    return this.passed(new Error('OOM'));
  }

  /** Logs an error. One that every command would meet is logged once in a while. */
  report(error: Error, fields: object = {}): void {
    const { logger, redisUrl } = this.#link;
    const fault = isOutage(error) ? redisFault(redisUrl, error) : error;
    if (fault instanceof RedisFault) this.warn(fault.message);
    // Locks run out during an outage, and BullMQ says so for each job, again and again.
    else if (!this.isOn || !error.message.startsWith('could not renew lock'))
      logger.warn(fields, error.message || String(error));
  }

  warn(message: string): void {
    const now = Date.now();
    for (const [said, at] of this.#lastSaid) if (now - at > REPEAT_MS) this.#lastSaid.delete(said);
    if (this.#lastSaid.has(message) || !this.#link.isOpen) return;
    this.#lastSaid.set(message, now);
    this.#link.logger.warn({}, message);
  }

  async #probe(refusal: string): Promise<void> {
    const { redis, key } = this.#link;
    for (;;) {
      await sleep(PROBE_MS);
      const answer = await redis.set(key('probe'), 1, 'PX', 1).catch((error: Error) => error);
      if (!this.#link.isOpen || refusalOf(answer) !== refusal) break;
      this.report(answer as Error);
    }
    this.#probes.delete(refusal);
  }
}
