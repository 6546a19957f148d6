import type { Run } from '../run/run.ts';
import { readChildren, readRun } from '../store/runs/reading.ts';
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

/** Each run with its depth, a parent before its children. */
export function flatten({ run, children }: RunTree, depth = 0): { run: Run; depth: number }[] {
  return [{ run, depth }, ...children.flatMap((child) => flatten(child, depth + 1))];
}
