import type { Counts, Next } from '../../loop/ports.ts';

/** Counts the time that a run spends in steps, and interrupts the one in which it runs out. */
export class WorkClock {
  readonly #started = performance.now();
  readonly #before: number;
  readonly #limitMs?: number;
  readonly #timer?: NodeJS.Timeout;
  #ranOut = false;

  constructor({ workedMs = 0 }: Counts, limitMs: number | undefined, controller: AbortController) {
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

  get workedMs(): number {
    return this.#before + Math.round(performance.now() - this.#started);
  }

  /** An end stands, and so does a wait for a person to say what became of a write. */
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
