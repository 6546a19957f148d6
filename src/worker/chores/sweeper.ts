import { JOBS_A_CHECK, restoreJobs } from '../../store/bullmq/steps-queues.ts';
import { expirePrompt, holdLease } from '../../store/fleet/workers.ts';
import { unpark } from '../../store/limits/caps.ts';
import { adoptGroupLimits, balanceGroups } from '../../store/limits/groups.ts';
import { endCancelled } from '../../store/runs/decisions.ts';
import { expireRuns } from '../../store/runs/deleting.ts';
import type { Shared } from '../shared.ts';
import { type Chore, every } from './every.ts';

const MOST_BATCHES = 40;

/** Adds the job of any run that should have one and does not, and deletes runs past their retention. */
export function startSweeper({ id, store, settings: { lockMs, retentionMs, logger } }: Shared): Chore {
  const gapMs = Math.min(Math.ceil(lockMs / 3), 2000);
  return every(gapMs, logger, async () => {
    if (!(await holdLease(store, { chore: 'sweeper', workerId: id, forMs: 3 * gapMs }))) return;

    const restore = async (set: 'unconfirmed' | 'confirmed', ageMs: number): Promise<boolean> => {
      if (store.outage.isOn) return false;
      const { checked, restored } = await restoreJobs(store, { set, ageMs, most: JOBS_A_CHECK });
      if (restored > 0) logger.warn({ runs: restored }, 'Added the jobs that some runs had lost');
      return checked === JOBS_A_CHECK;
    };
    await whileMore(() => restore('unconfirmed', gapMs));
    await whileMore(() => endCancelled(store));
    await unpark(store);
    await adoptGroupLimits(store);
    await whileMore(() => balanceGroups(store));
    await restore('confirmed', 5 * gapMs);
    await whileMore(() => expireRuns(store, { retentionMs }));
    await expirePrompt(store, { retentionMs });
  });
}

async function whileMore(batch: () => Promise<boolean>): Promise<void> {
  for (let batches = 1; (await batch()) && batches < MOST_BATCHES; batches += 1);
}
