import { z } from 'zod';
import { rowOfRun } from '../../run/backlog.ts';
import { removeJob } from '../bullmq/steps-queues.ts';
import { flag, record } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

export type Purged = 'purged' | 'not_found' | 'live' | 'pooled' | 'child';

/** Deletes some of the runs that ended more than `retentionMs` ago, and says whether more are left. */
export const expireRuns = script('runs/expire', { args: { retentionMs: 'number' }, reply: flag });

const purge = script('runs/purge', {
  args: { runId: 'text', rowId: 'text?', operation: 'operation' },
  reply: record({
    kind: z.enum(['purged', 'not_found', 'live', 'pooled', 'child', 'begun']),
    jobs: z.array(z.tuple([z.string(), z.string()])).default([]),
  }),
});

/** Deletes an ended run as retention would, and also its backlog's cells and the jobs that hold its id. */
export async function purgeRun(store: Store, runId: string): Promise<Purged> {
  const operation = crypto.randomUUID();
  for (let begun = false; ; begun = true) {
    const { kind, jobs } = await purge(store, { runId, rowId: rowOfRun(runId)?.id, operation });
    await Promise.all(jobs.map(([agent, jobId]) => removeJob(store, agent, jobId)));
    if (begun && kind === 'not_found') return 'purged'; // Retention has finished it.
    if (kind !== 'begun') return kind;
  }
}
