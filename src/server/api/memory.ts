import { once } from 'node:events';
import type { Response } from 'express';
import { ByteBudget, SMALL_BYTES } from '../../base/byte-budget.ts';

const MB = 2 ** 20;
/**
 * A caller that moves less than a megabyte in five seconds is cut off, but only if another is waiting for its memory. The
 * time is counted in ticks, so that a caller is not blamed for a while in which the server was too busy to serve it.
 */
const SLOWEST = { bytes: MB, ticks: 50, tickMs: 100 };

/** What one server's requests may hold at once. A request that does not fit waits its turn. */
export class Memory {
  /** Bodies as they arrive, outside the heap. */
  readonly arriving = new ByteBudget(96 * MB);
  /** Bodies that have been parsed, which take several times their size until they are handled. */
  readonly parsed = new ByteBudget(32 * MB);
  /** What has been read from Redis for an answer, until the caller has taken it. */
  readonly leaving = new ByteBudget(32 * MB);
}

/** Calls `cut` if `moved()` grows too slowly while others wait for the budget. Gives the function that stops watching. */
export function cutIfSlow(budget: ByteBudget, moved: () => number, cut: () => void): () => void {
  let before = moved();
  let ticks = 0;
  const timer = setInterval(() => {
    if (moved() - before >= SLOWEST.bytes) [before, ticks] = [moved(), 0];
    else if (++ticks >= SLOWEST.ticks && budget.isWanted) cut();
  }, SLOWEST.tickMs);
  return () => clearInterval(timer);
}

/** Writes no faster than the caller reads. */
export async function writeOut(response: Response, bytes: Buffer, memory: Memory, signal: AbortSignal): Promise<void> {
  let sent = 0;
  const cut = (): void => void response.destroy();
  const stopWatching = bytes.length > SMALL_BYTES ? cutIfSlow(memory.leaving, () => sent, cut) : undefined;
  try {
    for (; sent < bytes.length; sent += SMALL_BYTES) {
      if (!response.write(bytes.subarray(sent, sent + SMALL_BYTES))) await once(response, 'drain', { signal });
    }
  } finally {
    stopWatching?.();
  }
}
