import type { Agent } from '../agent/agent.ts';
import { detailOf } from '../loop/call-errors.ts';
import { encode } from '../loop/history.ts';
import type { ClaimedStep, Model, Next, StepRecord } from '../loop/ports.ts';
import { runStep } from '../loop/step.ts';
import { isToolUse } from '../run/content.ts';
import type { Claimed } from '../store/claim.ts';
import { commitStep, Fenced, type Progress, saveOutcomes, saveReply } from '../store/commit.ts';
import { liveWorkers } from '../store/fleet.ts';
import type { Store } from '../store/store.ts';
import { beginWrite, endWrite } from '../store/writes.ts';
import type { Memory } from './memory.ts';
import type { WorkerSettings } from './options.ts';
import { logStep } from './step-log.ts';

interface Ports {
  id: string;
  settings: WorkerSettings;
  store: Store;
  model: Model;
  memory: Memory;
  writing: Set<string>;
}

interface Work {
  agent: Agent;
  controller: AbortController;
}

/** Runs a claimed step and commits its outcome. */
export async function workStep(claimed: Claimed, work: Work, ports: Ports): Promise<{ next: Next; tools: string[] }> {
  try {
    return await runAndCommit(claimed, work, ports);
  } catch (error) {
    if (error instanceof Fenced || ports.store.redis.status !== 'ready') throw error;
    // A fault of ours must still end the run with a reason, and not leave it to come back for ever.
    ports.settings.logger.error({ run: claimed.claim.runId, detail: detailOf(error) }, 'The step failed unexpectedly');
    const next: Next = {
      kind: 'end',
      status: 'failed',
      reason: 'internal_error',
      message: String(error).slice(0, 1000),
    };
    await commitStep(ports.store, claimed.claim, next, []);
    return { next, tools: [] };
  }
}

async function runAndCommit(
  claimed: Claimed,
  { agent, controller }: Work,
  ports: Ports,
): Promise<{ next: Next; tools: string[] }> {
  const { id: worker, store, model, memory, settings, writing } = ports;
  const { claim, context, totals, counts, open } = claimed;
  const stepsBefore = totals.steps;
  const step: ClaimedStep = {
    runId: claim.runId,
    uid: claim.uid,
    namespace: store.namespace,
    agent,
    context,
    history: await memory.take(claimed),
    binding: await memory.binding(claimed, agent),
    open,
    signal: controller.signal,
    totals,
    counts,
  };

  const progress = (): Progress => {
    const { prompt, model, effort } = step.binding;
    const freezes = totals.steps > stepsBefore && model !== claimed.frozen?.model;
    return { totals, counts, frozen: freezes ? { version: prompt.version, model, effort } : undefined };
  };
  const record: StepRecord = {
    saveReply: (reply) => saveReply(store, claim, reply, progress()),
    saveOutcomes: (outcomes) => saveOutcomes(store, claim, outcomes),
    beginWrite: async (write) => {
      const state = await beginWrite(store, claim, write);
      if (state.kind === 'go') writing.add(claim.id);
      return state;
    },
    endWrite: (write, outcome) => {
      writing.delete(claim.id);
      return endWrite(store, claim, write, outcome);
    },
    anotherWorkerHas: async (tool) =>
      (await liveWorkers(store)).some(({ agents }) =>
        agents.some(({ name, tools }) => name === agent.name && tools.includes(tool)),
      ),
  };

  const outcome = await runStep(step, { model, record, retryMs: settings.retryMs }).finally(() =>
    writing.delete(claim.id),
  );
  const { next, append } = outcome;
  const entries = append ? [...append.messages, { ...append.note, at: Date.now(), worker }].map(encode) : [];
  await commitStep(store, claim, next, entries, progress());
  if (next.kind === 'continue' && append) memory.keep(claim, step.history, entries);

  logStep(settings.logger, step, outcome);
  // Only names that the agent has: any other is the model's text.
  const called = append?.messages[0]?.content.filter(isToolUse).map(({ name }) => name) ?? [];
  return { next, tools: called.map((name) => (agent.tools.some((tool) => tool.name === name) ? name : '(unknown)')) };
}
