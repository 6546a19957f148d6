import { StepherdError } from '../base/errors.ts';
import { readOpenStep } from '../run/journal.ts';
import type { Call, RunEvent } from '../run/run.ts';
import { flatten, type RunReader } from './reader.ts';
import { JournalCursor, type Slice } from './slices.ts';

/** A run's calls at one instant: those of its finished steps, which are read a slice at a time, and those under way. */
export interface CallRecord {
  slices: AsyncIterable<Slice>;
  callsOf(event: RunEvent): Call[];
  open: Call[];
}

export async function openCallRecord(runs: RunReader, id: string): Promise<CallRecord> {
  const { length, open, steps } = await runs.head(id);
  return {
    slices: new JournalCursor(runs, id).slicesUpTo(length),
    // The open step may have been finished since, and its calls must not be given twice.
    callsOf: (event) => (event.type === 'step' && event.id < length ? event.step.calls : []),
    open: open ? readOpenStep(open, steps).calls : [],
  };
}

/** Every call of the run, oldest first, those under way included. */
export async function* readCalls(runs: RunReader, id: string): AsyncGenerator<Call> {
  const { slices, callsOf, open } = await openCallRecord(runs, id);
  for await (const slice of slices) yield* (await slice.read()).flatMap(callsOf);
  yield* open;
}

/** Finds which run of a tree made the call. Some gateways number their calls, so two sub-agents may have used one id. */
export async function ownerOfCall(runs: RunReader, topId: string, callId: string): Promise<string> {
  const ids = flatten(await runs.tree(topId)).map(({ run }) => run.id);
  const wereAsked = await Promise.all(ids.map((id) => runs.hasAskedAbout(id, callId)));
  const askers = ids.filter((id, index) => wereAsked[index] && id !== topId);
  const subject = `The run ${JSON.stringify(topId)}`;
  if (askers.length > 1) {
    const remedy = 'decide it on the "runId" that "pending" shows for it';
    throw new StepherdError(
      'conflict',
      `${subject} has several sub-agents with a call ${JSON.stringify(callId)}: ${remedy}.`,
    );
  }
  if (askers[0]) return askers[0];

  for (const id of ids) {
    for await (const call of readCalls(runs, id)) if (call.callId === callId) return id;
  }
  throw new StepherdError(
    'not_found',
    `${subject} has no call ${JSON.stringify(callId)}: its "pending" shows those that wait.`,
  );
}
