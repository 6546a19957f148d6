import { setTimeout as sleep } from 'node:timers/promises';
import type { CallOutcome } from '../../run/journal.ts';
import type { Write } from '../ports.ts';
import type { Settled } from '../user-code/attempt.ts';
import type { Admitted } from './checks.ts';
import { outcomeOf } from './execute.ts';

/** A write's attempts that timed out and may still be running. If one succeeds late, that is recorded as the outcome. */
export class Stragglers {
  /** The outcome of a late success, once it has been recorded. */
  success?: CallOutcome;
  readonly #running = new Set<Promise<void>>();
  readonly #record: (result: Settled<unknown>) => Promise<CallOutcome>;

  constructor(call: Admitted, write: Write, started: number) {
    this.#record = async (result) =>
      call.record.endWrite(write, await outcomeOf(result, call, started), { late: true });
  }

  get running(): boolean {
    return this.#running.size > 0;
  }

  add(late: Promise<Settled<unknown>>): void {
    const watching = late
      .then(async (result) => {
        if (result.kind === 'returned') this.success = await this.#record(result);
      })
      .catch(() => {}) // the worker has closed, so the run goes on waiting for a person
      .finally(() => this.#running.delete(watching));
    this.#running.add(watching);
  }

  async wait(mostMs: number): Promise<void> {
    await Promise.race([Promise.all(this.#running), sleep(mostMs, undefined, { ref: false })]);
  }
}
