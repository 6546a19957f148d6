import type { Next } from '../../loop/ports.ts';

interface ClockCounts {
  /** The time that the run has spent in steps, which `timeoutMs` limits. */
  workedMs?: number;
}

/** Counts the time that a run spends in steps, and interrupts the one in which it runs out. */
export class WorkClock {
  readonly #started = performance.now();
  readonly #counts: ClockCounts;
  readonly #before: number;
  readonly #limitMs?: number;
  readonly #timer?: NodeJS.Timeout;
  #ranOut = false;

  constructor(counts: ClockCounts, limitMs: number | undefined, controller: AbortController) {
    const { workedMs = 0 } = counts;
    this.#counts = counts;
    this.#before = workedMs;
    this.#limitMs = limitMs;
    if (limitMs === undefined) return;
    const runOut = (): void => {
      this.#ranOut = true;
      controller.abort();
    };
    if (workedMs >= limitMs) runOut();
    else this.#timer = setTimeout(runOut, limitMs - workedMs);
  }

  /** Brings the run's count up to date, before it is saved. */
  updateCount(): void {
    this.#counts.workedMs = this.#before + Math.round(performance.now() - this.#started);
  }

  /** Fails the run if its time has run out, unless it ends anyway, or a person must say what became of a write. */
  overrule(next: Next): Next {
    const stands = next.kind === 'end' || (next.kind === 'wait' && next.reason === 'outcome_unknown');
    if (!this.#ranOut || stands) return next;
    const message = `The run worked for more than its ${this.#limitMs} ms. Redrive it for as long again, or raise timeoutMs.`;
    return { kind: 'end', status: 'failed', reason: 'timeout', message };
  }

  stop(): void {
    clearTimeout(this.#timer);
  }
}
