import type { Tool } from '../../agent/tool.ts';
import type { Permit, Refusal } from '../../loop/ports.ts';
import { attempt } from '../../loop/user-code/attempt.ts';
import { type Lease, type LeaseEvent, updateLease } from '../../store/limits/tool-limits.ts';
import type { Store } from '../../store/store.ts';

const POLL_MS = 40;
const STRAGGLER_MS = 60_000;

/** This process's calls to one tool wait in line, and only the first asks Redis. */
interface Line {
  last: Promise<unknown>;
  onRelease?: () => void;
}

/** Gives out permits for the tools that have a `concurrency` or a `rateLimit`. */
export class ToolGates {
  readonly #store: Store;
  readonly #leaseMs: number;
  readonly #lines = new Map<string, Line>();

  constructor(store: Store, leaseMs: number) {
    this.#store = store;
    this.#leaseMs = leaseMs;
  }

  enter(tool: Tool, patienceMs: number, signal: AbortSignal): Promise<Permit | Refusal> {
    const line = this.#lines.get(tool.name) ?? { last: Promise.resolve() };
    this.#lines.set(tool.name, line);
    const deadline = performance.now() + patienceMs;
    // A call that may not wait asks Redis at once, ahead of those that are waiting.
    if (patienceMs === 0) return this.#take(tool, line, deadline, signal);
    const entered = line.last.then(() => this.#take(tool, line, deadline, signal));
    line.last = entered.catch(() => {});
    return entered;
  }

  async #take(tool: Tool, line: Line, deadline: number, signal: AbortSignal): Promise<Permit | Refusal> {
    const lease: Lease = { id: crypto.randomUUID(), tool, leaseMs: this.#leaseMs };
    while (!signal.aborted) {
      const answer = await updateLease(this.#store, lease, 'asks');
      if (answer === 'taken') return this.#permit(lease, tool, line);
      if (performance.now() + answer >= deadline) return { kind: 'refused', forMs: answer };
      const released = new Promise<void>((resolve) => {
        line.onRelease = resolve;
      });
      await attempt(() => released, answer || POLL_MS, signal);
    }
    return { kind: 'refused', forMs: 0 };
  }

  #permit(lease: Lease, { concurrency, rateLimit, timeoutMs }: Tool, line: Line): Permit {
    // If this fails, the lease runs out by itself.
    const tell = (event: LeaseEvent): Promise<unknown> => updateLease(this.#store, lease, event).catch(() => {});
    const renewal = concurrency ? setInterval(tell, lease.leaseMs / 3, 'runs').unref() : undefined;
    let state: 'held' | 'used' | 'over' = 'held';
    const end = (event: LeaseEvent): void => {
      if (state === 'over') return;
      state = 'over';
      clearInterval(renewal);
      if (concurrency || event === 'unused') void tell(event).then(() => line.onRelease?.());
    };

    return {
      kind: 'permit',
      async use(execute) {
        state = 'used';
        // A call that has timed out may still be loading the service, but one that hangs must not block it for ever.
        const giveUp = setTimeout(end, Math.min(timeoutMs + STRAGGLER_MS, 2 ** 31 - 1), 'ended').unref();
        // The window counts from the real start, which for a write is a round trip after the permit.
        if (rateLimit) queueMicrotask(() => tell('began'));
        try {
          return await execute();
        } finally {
          clearTimeout(giveUp);
          end('ended');
        }
      },
      returnIfUnused() {
        if (state === 'held') end('unused');
      },
    };
  }
}
