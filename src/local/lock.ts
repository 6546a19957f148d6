import { setTimeout as sleep } from 'node:timers/promises';
import { lock } from 'proper-lockfile';

/** Runs `work` in one process at a time. The lock of a process that was killed lapses after ten seconds. */
export async function withLock<T>(path: string, work: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      // A holder that was suspended loses its lock. By default that would throw from a timer, ending the process.
      const release = await lock(path, { realpath: false, onCompromised: () => {} });
      return await work().finally(() => release().catch(() => {}));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
      await sleep(50);
    }
  }
}
