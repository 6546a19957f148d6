import type { Run } from '../run/run.ts';
import { readChildren } from '../store/children.ts';
import { readRun } from '../store/runs.ts';
import type { Store } from '../store/store.ts';

/** A run and its sub-agents' runs, oldest first. */
export interface RunTree {
  run: Run;
  children: RunTree[];
}

export async function readTree(store: Store, run: Run): Promise<RunTree> {
  const ids = run.children > 0 ? await readChildren(store, run.id) : [];
  const runs = await Promise.all(ids.map((id) => readRun(store, id)));
  return { run, children: await Promise.all(runs.flatMap((child) => (child ? [readTree(store, child)] : []))) };
}

export function descendantsOf({ children }: RunTree): Run[] {
  return children.flatMap((child) => [child.run, ...descendantsOf(child)]);
}
