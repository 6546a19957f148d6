/** Redrives what a page showed as failed, and nothing that has failed since, be it for the first time or again. */

import { StepherdError } from '../../base/errors.ts';
import type { Fleet } from '../../client/fleet.ts';
import { type DeadLetterFilter, oldestDeadLetters } from '../../store/runs/dead-letters.ts';
import { redriveRun } from '../../store/runs/decisions.ts';

const AT_ONCE = 200;

interface Group extends DeadLetterFilter {
  limit: number;
  failedBy: string;
}

export async function redriveGroup(fleet: Fleet, { limit, failedBy, ...filter }: Group): Promise<number> {
  // A stamp is in microseconds.
  const lastStamp = Date.parse(failedBy) * 1000 + 999;
  let count = 0;
  for (let left = limit, after = 0; left > 0; ) {
    const letters = await oldestDeadLetters(fleet.store, filter, Math.min(left, AT_ONCE), after, lastStamp);
    const last = letters.at(-1);
    if (!last) break;
    // If a colleague takes one of them meanwhile, none is touched, and they are listed again.
    const result = await fleet.deadLetters.redrive({ ids: letters.map(({ id }) => id) }).catch(unlessGone);
    if (!result) continue;
    count += result.count;
    [left, after] = [left - letters.length, last.stamp];
  }
  return count;
}

export async function redriveRows(fleet: Fleet, backlog: string, failedBy: string): Promise<number> {
  let count = 0;
  for await (const { runId, status } of fleet.backlogs.rows(backlog)) {
    const run = status === 'failed' && (await fleet.get(runId).catch(unlessGone));
    if (!run || Date.parse(run.updatedAt) > Date.parse(failedBy)) continue;
    // A form that has nothing left to redrive must not undo a pause.
    if (count === 0) await fleet.backlogs.resume(backlog);
    if ((await redriveRun(fleet.store, { runId, bulk: true })) === 'redriven') count += 1;
  }
  return count;
}

function unlessGone(error: unknown): undefined {
  if (error instanceof StepherdError && error.code === 'not_found') return undefined;
  throw error;
}
