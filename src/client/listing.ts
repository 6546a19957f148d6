import { LIMITS } from '../base/limits.ts';
import type { Page, Run } from '../run/run.ts';
import { listRuns, type RunFilter } from '../store/runs/reading.ts';
import type { Store } from '../store/store.ts';

const RUNS_A_READ = 50;

/** A page of runs, which ends early, with a cursor, once their answers and pending calls are large. */
export async function listPage(
  store: Store,
  filter: RunFilter,
  limit: number,
  after?: string | null,
): Promise<Page<Run>> {
  const items: Run[] = [];
  let cursor = after;
  for (let left = limit, bytes = 0; ; left -= RUNS_A_READ) {
    const page = await listRuns(store, filter, Math.min(left, RUNS_A_READ), cursor);
    items.push(...page.items);
    cursor = page.cursor;
    if (cursor === null || left <= RUNS_A_READ) return { items, cursor };
    bytes += JSON.stringify(page.items).length;
    if (bytes >= LIMITS.pageBytes) return { items, cursor };
  }
}
