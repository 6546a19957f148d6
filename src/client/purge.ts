import { StepherdError } from '../base/errors.ts';
import { purgeRun } from '../store/runs/deleting.ts';
import type { Store } from '../store/store.ts';
import { checkId, noSuchRun } from './lookup.ts';

const CONFLICTS = {
  live: 'has not ended: cancel it first, and then purge it',
  pooled: 'may have a request that waits for a Message Batch: try again once a worker has sent that batch',
  child: "is a sub-agent's, and its parent holds its goal and answer: purge the run at the top, which takes it too",
};

export async function purge(store: Store, id: string): Promise<void> {
  const outcome = await purgeRun(store, checkId(id));
  if (outcome === 'purged') return;
  if (outcome === 'not_found') throw noSuchRun(id);
  throw new StepherdError('conflict', `The run ${JSON.stringify(id)} ${CONFLICTS[outcome]}.`);
}
