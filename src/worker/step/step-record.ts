import type { Agent } from '../../agent/agent.ts';
import type { StepRecord } from '../../loop/ports.ts';
import { liveWorkers } from '../../store/fleet/workers.ts';
import { type Allowance, startChild } from '../../store/runs/children.ts';
import { type Progress, saveOutcomes, saveReply } from '../../store/runs/commit.ts';
import type { Claim } from '../../store/runs/fence.ts';
import { beginWrite, endWrite, findWrite, forgetWrite } from '../../store/writes/ledger.ts';
import type { Shared } from '../shared.ts';

interface Parts {
  claim: Claim;
  agent: Agent;
  controller: AbortController;
  progress(): Progress;
  allowance(): Allowance;
}

/** The store, as one claimed step sees it. */
export function stepRecord({ claim, agent, controller, progress, allowance }: Parts, shared: Shared): StepRecord {
  const { store, writing, gates } = shared;
  const abortIfCancelled = ({ cancelled }: { cancelled: boolean }): void => {
    if (cancelled) controller.abort();
  };
  return {
    saveReply: (reply) => saveReply(store, claim, reply, progress()).then(abortIfCancelled),
    saveOutcomes: (outcomes) => saveOutcomes(store, claim, outcomes).then(abortIfCancelled),
    mayWrite: () => store.isConfirmed(claim.connection),
    findWrite: (write) => findWrite(store, claim, write),
    async beginWrite(write) {
      const state = await beginWrite(store, claim, write);
      if (state.kind === 'go') writing.add(claim.id);
      return state;
    },
    async endWrite(write, outcome, options) {
      if (!options?.late) writing.delete(claim.id);
      const ended = await endWrite(store, claim, write, outcome, options?.late);
      abortIfCancelled(ended);
      return ended.stands;
    },
    forgetWrite: (write) => forgetWrite(store, claim, write),
    enterTool: (tool, patienceMs) => gates.enter(tool, patienceMs, controller.signal),
    startChild: (request) => startChild(store, claim, request, allowance()),
    async anotherWorkerHas(tool) {
      const served = (await liveWorkers(store)).flatMap(({ agents }) => agents);
      return served.some(({ name, tools }) => name === agent.name && tools.includes(tool));
    },
  };
}
