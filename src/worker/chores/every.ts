import type { Logger } from '../../base/log.ts';

export interface Chore {
  stop(): void;
}

/** Does `work` again and again, `gapMs` after each time that it ends. A failure is logged, and the chore goes on. */
export function every(gapMs: number, logger: Logger, work: () => Promise<void>): Chore {
  let stopped = false;
  const timer = setTimeout(async () => {
    await work().catch((error: Error) => stopped || logger.warn({}, error.message));
    if (!stopped) timer.refresh();
  }, gapMs);
  return {
    stop() {
      stopped = true;
      clearTimeout(timer);
    },
  };
}
