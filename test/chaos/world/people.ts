import { effectOf } from '../worker/ledger.mjs';

/** Approves most calls and denies the rest. An approval is in the ledger before the fleet hears of it. */
export function approveCalls(world) {
  const { fleet, ledger, decided } = world;
  return attend(world, 'approval', async (run, { callId, input }) => {
    const denies = input.n % 4 === 0;
    if (!denies) ledger.write({ event: 'approved', callId });
    await (denies
      ? fleet.deny(run, callId, { by: 'ops', reason: 'Too large.' })
      : fleet.approve(run, callId, { by: 'ops' }));
    decided.push({ run, callId, kind: denies ? 'denied' : 'approved' });
  });
}

/**
 * Answers from the ledger. "It did not happen" is true only once no worker can still make it happen. When a call is in
 * doubt again, the earlier answer is first delivered once more, as a queue of answers might.
 */
export function resolveCalls(world) {
  const { fleet, ledger, workers, decided } = world;
  return attend(world, 'outcome_unknown', async (run, { runId = run, callId, tool, input, attempt }) => {
    if (attempt > 1)
      await fleet.resolve(run, callId, { happened: false, by: 'ops', attempt: attempt - 1 }).catch(unlessSettled);
    await workers.leave(runId);
    const happened = ledger.hasHappened(effectOf(runId, tool, input));
    await fleet.resolve(run, callId, { happened, by: 'ops', attempt, ...(happened && { result: input.n }) });
    decided.push({ run, callId, kind: happened ? 'happened' : 'not_happened', attempt });
  });
}

function attend({ fleet, until }, reason, decide) {
  return until(async () => {
    const { items } = await fleet.list({ status: 'waiting', reason, limit: 100 });
    // A child's calls are decided on its parent.
    const roots = items.filter(({ parentId }) => !parentId);
    const decisions = roots.flatMap(({ id, pending }) => pending.map((call) => decide(id, call)));
    for (const { reason: error } of await Promise.allSettled(decisions)) if (error) unlessSettled(error);
  }, 100);
}

/** A conflict is a call that has stopped waiting; after an abrupt fail-over it can be gone. */
function unlessSettled(error) {
  if (error.code !== 'conflict' && error.code !== 'not_found') throw error;
}
