import { StepherdError } from '../base/errors.ts';
import type { Key } from '../store/keys.ts';
import { Notices } from '../store/redis/notices.ts';
import type { Store } from '../store/store.ts';

const REREAD_MS = 15_000;

interface Limits {
  id: string;
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** Follows changes in Redis for any number of readers, on one connection. */
export class Watcher {
  readonly #notices: Notices;
  readonly #stops = new Set<(reason: unknown) => void>();
  #closed = false;

  constructor(store: Store) {
    this.#notices = new Notices(store);
  }

  /** Yields what `read` gives: at once, after each notice, and on a slow timer in case one was lost. */
  async *follow<Value>(channel: Key, read: () => Promise<Value>, limits: Limits): AsyncGenerator<Value, never> {
    const { id, timeoutMs, signal } = limits;
    signal?.throwIfAborted();
    if (this.#closed) throw closed();

    let changed = false;
    let stopped: { reason: unknown } | undefined;
    let wake = (): void => {};
    const notice = (): void => {
      changed = true;
      wake();
    };
    const stop = (reason: unknown): void => {
      stopped ??= { reason };
      wake();
    };
    const abort = (): void => stop(signal?.reason);
    const late = (): void =>
      stop(new StepherdError('timeout', `The run ${JSON.stringify(id)} was not done in ${timeoutMs} ms. It goes on.`));

    const unlisten = this.#notices.listen(channel, notice);
    const reread = setInterval(notice, REREAD_MS);
    const deadline = timeoutMs === undefined ? undefined : setTimeout(late, timeoutMs);
    signal?.addEventListener('abort', abort);
    this.#stops.add(stop);
    try {
      yield await read();
      for (;;) {
        if (!changed && !stopped) await new Promise<void>((resolve) => (wake = resolve));
        if (stopped) throw stopped.reason;
        changed = false;
        // The run outlives a restart of Redis, and so does a wait that has begun.
        const value = await read().catch(ignoreOutage);
        if (value !== undefined) yield value;
      }
    } finally {
      unlisten();
      clearInterval(reread);
      clearTimeout(deadline);
      signal?.removeEventListener('abort', abort);
      this.#stops.delete(stop);
    }
  }

  close(): void {
    this.#closed = true;
    for (const stop of this.#stops) stop(closed());
    this.#notices.close();
  }
}

function closed(): StepherdError {
  return new StepherdError('unavailable', 'The client has been closed: connect again to wait for the run.');
}

export function ignoreOutage(error: unknown): undefined {
  if (error instanceof StepherdError && error.code === 'unavailable') return undefined;
  throw error;
}
