import { readOpenStep } from '../run/journal.ts';
import type { Call, RunEvent } from '../run/run.ts';
import { readHead } from '../store/runs.ts';
import type { Store } from '../store/store.ts';
import { checkId, found } from './lookup.ts';
import { JournalCursor, type Slice } from './slices.ts';

/** A run's calls at one instant: those of its finished steps, which are read a slice at a time, and those under way. */
export interface CallRecord {
  slices: AsyncIterable<Slice>;
  callsOf(event: RunEvent): Call[];
  open: Call[];
}

export async function openCallRecord(store: Store, id: string): Promise<CallRecord> {
  const { length, open, steps } = found(id, await readHead(store, checkId(id)));
  return {
    slices: new JournalCursor(store, id).slicesUpTo(length),
    // The open step may have been finished since, and its calls must not be given twice.
    callsOf: (event) => (event.type === 'step' && event.id < length ? event.step.calls : []),
    open: open ? readOpenStep(open, steps).calls : [],
  };
}

/** Every call of the run, oldest first, those under way included. */
export async function* readCalls(store: Store, id: string): AsyncGenerator<Call> {
  const { slices, callsOf, open } = await openCallRecord(store, id);
  for await (const slice of slices) yield* (await slice.read()).flatMap(callsOf);
  yield* open;
}
