/** Work this small never waits: holding it up would cost more than it saves. */
export const SMALL_BYTES = 64 * 1024;

export type Release = () => void;

interface Waiter {
  bytes: number;
  admit(): void;
}

/** Shares an amount of memory among tasks, in the order in which they ask. One that needs more than all of it runs alone. */
export class ByteBudget {
  readonly #most: number;
  readonly #waiting = new Set<Waiter>();
  #held = 0;

  constructor(most: number) {
    this.#most = most;
  }

  get isWanted(): boolean {
    return this.#waiting.size > 0;
  }

  /** Waits for room, or throws the signal's reason. Releasing twice does no harm. */
  async take(bytes: number, signal?: AbortSignal): Promise<Release> {
    if (bytes <= SMALL_BYTES) return () => {};
    signal?.throwIfAborted();
    await new Promise<void>((resolve, reject) => {
      const admit = (): void => {
        signal?.removeEventListener('abort', leave);
        resolve();
      };
      const waiter = { bytes, admit };
      const leave = (): void => {
        this.#waiting.delete(waiter);
        reject(signal?.reason);
        this.#admit();
      };
      signal?.addEventListener('abort', leave, { once: true });
      this.#waiting.add(waiter);
      this.#admit();
    });
    let held = bytes;
    return () => {
      this.#held -= held;
      held = 0;
      this.#admit();
    };
  }

  #admit(): void {
    for (const waiter of this.#waiting) {
      if (this.#held > 0 && this.#held + waiter.bytes > this.#most) return;
      this.#waiting.delete(waiter);
      this.#held += waiter.bytes;
      waiter.admit();
    }
  }
}
