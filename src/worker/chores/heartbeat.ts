import { hostname } from 'node:os';
import { announceWorker, lowestDailyUsd, retireWorker, type ServedAgent } from '../../store/fleet/workers.ts';
import { dailyCap, unpark } from '../../store/limits/caps.ts';
import { FORMAT } from '../../store/redis/requirements.ts';
import type { Shared } from '../shared.ts';
import { type Chore, every } from './every.ts';

/** Tells the fleet that this worker is alive, and what it serves. */
export class Heartbeat {
  readonly #shared: Shared;
  readonly #describe: () => ServedAgent[];
  readonly #startedAt = new Date().toISOString();
  #chore?: Chore;

  constructor(shared: Shared, describe: () => ServedAgent[]) {
    this.#shared = shared;
    this.#describe = describe;
    shared.store.redis.on('ready', () => this.beat());
  }

  async start(): Promise<void> {
    const { lockMs, logger } = this.#shared.settings;
    await this.#announce();
    this.#chore ??= every(Math.min(lockMs / 3, 5000), logger, () => this.#announce());
  }

  /** Out of turn, when something has changed. A failure is made good by the next beat. */
  beat(): void {
    if (this.#chore) this.#announce().catch(() => {});
  }

  async stop(): Promise<void> {
    this.abandon();
    await retireWorker(this.#shared.store, this.#shared.id).catch(() => {});
  }

  abandon(): void {
    this.#chore?.stop();
    this.#chore = undefined;
  }

  // The prompts are looked for at every beat, in case Redis has come back without them.
  async #announce(): Promise<void> {
    const { id, store, settings } = this.#shared;
    const info = {
      id,
      host: hostname(),
      pid: process.pid,
      startedAt: this.#startedAt,
      format: FORMAT,
      agents: this.#describe(),
      dailyUsd: settings.dailyUsd,
    };
    const prompts = settings.agents.map(({ prompt }) => prompt);
    const dailyUsd = lowestDailyUsd(await announceWorker(store, info, settings.lockMs, prompts));
    // Also at the first beat, since the cap may have been raised while no worker was up.
    const changed = dailyUsd !== this.#shared.dailyUsd || !this.#chore;
    this.#shared.dailyUsd = dailyUsd;
    if (changed) await unpark(store, dailyCap());
  }
}
