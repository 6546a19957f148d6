import { setTimeout as sleep } from 'node:timers/promises';
import { raiseFormat, readFormat } from '../../store/fleet/format.ts';
import { addTally } from '../../store/fleet/meters.ts';
import { liveWorkers } from '../../store/fleet/workers.ts';
import { liftHolds } from '../../store/limits/holds.ts';
import { FORMAT } from '../../store/redis/requirements.ts';
import type { Store } from '../../store/store.ts';

export const WAITING_FOR_OLDER_WORKERS =
  'A worker of this version is waiting for the workers of an older one to stop, and takes no step until they have.';

const LOOK_MS = 500;
// After an outage every worker seems dead until it has reconnected, which takes up to a second.
const LOOKS_IN_A_ROW = 4;

/** Whether a worker may take steps at once. In a store of an older format it may not, even if no other seems alive. */
export async function isUpToDate(store: Store): Promise<boolean> {
  return Number((await readFormat(store)) ?? FORMAT) >= FORMAT && tryUpgrade(store);
}

/** Raises the storage format if no older worker is alive, and says whether this worker may take steps. */
async function tryUpgrade(store: Store): Promise<boolean> {
  const outcome = await raiseFormat(store);
  if (outcome === 'raised') {
    store.logger.info({ format: FORMAT }, 'Raised the storage format');
    // A hold of format 1 could be of any length.
    await liftHolds(store);
    // Format 1 kept no account of a day without a cap. The first tally opens one, with what the day has cost so far.
    await addTally(store, { counters: {}, activity: {}, uncapped: { spentUsd: 0, lostUsd: 0 } });
  }
  return outcome !== 'mixed';
}

/** Waits until the older workers have gone, and then raises the format. Rejects only if it is aborted. */
export async function awaitUpgrade(store: Store, signal: AbortSignal): Promise<void> {
  for (let clearLooks = 0; ; ) {
    await sleep(LOOK_MS, undefined, { signal });
    try {
      const began = performance.now();
      const isClear = (await liveWorkers(store)).every(({ format = 1 }) => format >= FORMAT);
      clearLooks = isClear && performance.now() - began < LOOK_MS ? clearLooks + 1 : 0;
      if (clearLooks >= LOOKS_IN_A_ROW && (await tryUpgrade(store))) return signal.throwIfAborted();
    } catch (error) {
      signal.throwIfAborted();
      store.outage.report(error as Error);
    }
  }
}
