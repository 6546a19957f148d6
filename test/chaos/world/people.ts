import { effectOf } from '../worker/ledger.mjs';

/** Approves most calls and denies the rest. An approval is in the ledger before the fleet hears of it. */
export function approveCalls(world) {
  const { fleet, ledger } = world;
  return attend(world, 'approval', (run, { callId, input }) => {
    if (input.n % 4 === 0) return fleet.deny(run, callId, { by: 'ops', reason: 'Too large.' });
    ledger.write({ event: 'approved', callId });
    return fleet.approve(run, callId, { by: 'ops' });
  });
}

/** Answers from the ledger. "It did not happen" is true only once no worker can still make it happen. */
export function resolveCalls(world) {
  const { fleet, ledger, workers } = world;
  return attend(world, 'outcome_unknown', async (run, { runId = run, callId, tool, input }) => {
    await workers.leave(runId);
    const happened = ledger.hasHappened(effectOf(runId, tool, input));
    await fleet.resolve(run, callId, { happened, by: 'ops', ...(happened && { result: input.n }) });
  });
}

function attend({ fleet, until }, reason, decide) {
  return until(async () => {
    const { items } = await fleet.list({ status: 'waiting', reason, limit: 100 });
    // A child's calls are decided on its parent.
    const roots = items.filter(({ parentId }) => !parentId);
    const decisions = roots.flatMap(({ id, pending }) => pending.map((call) => decide(id, call)));
    for (const { reason: error } of await Promise.allSettled(decisions)) {
      // A conflict is a call that has stopped waiting; after an abrupt fail-over it can be gone.
      if (error && error.code !== 'conflict' && error.code !== 'not_found') throw error;
    }
  }, 100);
}
