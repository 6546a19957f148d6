import type { Agent } from '../../agent/agent.ts';
import { detailOf } from '../../loop/calls/call-errors.ts';
import type { ClaimedStep, Next, StepOutcome } from '../../loop/ports.ts';
import { dueEnding } from '../../loop/reply/last-turn.ts';
import { runStep } from '../../loop/step.ts';
import { openServerCalls } from '../../loop/transcript/server-calls.ts';
import { windowOf } from '../../model/models.ts';
import { isToolUse } from '../../run/content.ts';
import { encode, entryKind } from '../../run/journal-format.ts';
import { readSpending, treeCap } from '../../store/limits/caps.ts';
import { Fenced } from '../../store/lua/call.ts';
import { RedisFault } from '../../store/redis/faults.ts';
import type { Allowance } from '../../store/runs/children.ts';
import type { Claimed } from '../../store/runs/claim.ts';
import { commitStep, type Progress } from '../../store/runs/commit.ts';
import { Batching } from '../asking/batching.ts';
import { familyCaps, isCapped } from '../asking/caps.ts';
import { DEFAULT_MAX_USD, leftForChildren, type RunLimit } from '../asking/run-limit.ts';
import { forgetCut } from '../asking/sizing.ts';
import { wrapModel } from '../asking/wrap-model.ts';
import type { Shared } from '../shared.ts';
import { logStep } from './step-log.ts';
import { stepRecord } from './step-record.ts';
import type { StepTrace } from './tracing.ts';
import { WorkClock } from './work-clock.ts';

interface Work {
  agent: Agent;
  controller: AbortController;
  trace: StepTrace;
}

interface Worked {
  next: Next;
  tools: string[];
}

/** Runs a claimed step and commits its outcome. */
export async function workStep(claimed: Claimed, work: Work, shared: Shared): Promise<Worked> {
  const clock = new WorkClock(claimed.counts, lower(work.agent.timeoutMs, claimed.limits.timeoutMs), work.controller);
  try {
    return await runAndCommit(claimed, work, clock, shared);
  } catch (error) {
    if (error instanceof Fenced || error instanceof RedisFault || shared.store.redis.status !== 'ready') throw error;
    // A fault of ours must still end the run with a reason, and not leave it to come back for ever.
    shared.settings.logger.error({ run: claimed.claim.runId, detail: detailOf(error) }, 'The step failed unexpectedly');
    const next: Next = {
      kind: 'end',
      status: 'failed',
      reason: 'internal_error',
      message: "Stepherd failed in this step; the worker's log says how. Redrive the run once that is put right.",
      detail: detailOf(error),
    };
    return { next: await commitStep(shared.store, claimed.claim, next, []), tools: [] };
  } finally {
    clock.stop();
  }
}

async function runAndCommit(
  claimed: Claimed,
  { agent, controller, trace }: Work,
  clock: WorkClock,
  shared: Shared,
): Promise<Worked> {
  const { id: worker, store, memory, meter, writing, settings } = shared;
  const { claim, context, totals, counts, open } = claimed;
  const stepsBefore = totals.steps;
  const batching = new Batching(store, claimed);
  const step: ClaimedStep = {
    runId: claim.runId,
    uid: claim.uid,
    rootUid: claimed.rootUid,
    namesakes: claimed.namesakes,
    namespace: store.namespace,
    agent,
    context,
    transcript: await memory.take(claimed),
    binding: await memory.binding(claimed, agent),
    open,
    signal: controller.signal,
    aroundCall: trace.aroundCall,
    totals,
    counts,
  };
  const limit = await runLimitOf(claimed, agent, shared);
  const allowance = (): Allowance => ({
    caps: familyCaps(claimed),
    own: { ...treeCap(claim.uid), limitUsd: leftForChildren(limit), byDefault: limit.byDefault },
  });

  const progress = (inbox?: Progress['inbox']): Progress => {
    const { prompt, model, effort } = step.binding;
    const keptReply = totals.steps > stepsBefore;
    if (keptReply) forgetCut(counts);
    clock.updateCount();
    const freezes = keptReply && model !== claimed.frozen?.model;
    const frozen = freezes ? { version: prompt.version, model, effort } : undefined;
    return {
      totals,
      counts,
      inbox,
      frozen,
      lostCalls: limit.lostCalls,
      traceparent: trace.root,
      unbatched: batching.hasLeftBatch,
    };
  };
  const record = stepRecord({ claim, agent, controller, progress, allowance }, shared);
  const model = wrapModel(trace.model, { claimed, agent, limit, batching }, shared);
  const outcome = await runStep(step, { model, record, retryMs: settings.retryMs, windowOf }).finally(() =>
    writing.delete(claim.id),
  );

  const { append } = outcome;
  const entries = append
    ? [...append.messages, Object.assign(append.note, { at: Date.now(), worker })].map(encode)
    : [];
  const inbox = inboxState(step, outcome);
  const wanted = clock.overrule(outcome.next);
  const comesBackSoon =
    wanted.kind !== 'end' && (wanted.kind !== 'wait' || wanted.forMs !== undefined || wanted.reason === 'children');
  // Before the commit, since another slot may claim the next step before this one has heard the answer.
  if (comesBackSoon) memory.keep(claimed, step.transcript, entries);
  const next = await commitStep(store, claim, wanted, entries, progress(inbox));

  logStep(settings.logger, step, { next, append });
  // Only the agent's own tool names go to the board and the metrics, since any other name is the model's text.
  const called = append?.messages[0]?.content.filter(isToolUse).map(({ name }) => name) ?? [];
  const tools = called.map((name) => (agent.tools.some((tool) => tool.name === name) ? name : '(unknown)'));
  if (totals.steps > stepsBefore) meter.countStep(agent.name, step.binding.model);
  if (append?.note.type === 'step') meter.countCalls(agent.name, tools, append.note.calls ?? []);
  return { next, tools };
}

/** Whether a follow-up can be put at the end of the transcript before the next step. */
function inboxState(step: ClaimedStep, { next, append }: StepOutcome): Progress['inbox'] {
  const { transcript, open } = step;
  const lastRole = append?.messages.at(-1)?.role ?? entryKind(transcript.messages.at(-1) as Buffer);
  if (lastRole === 'assistant' && !(next.kind === 'end' && next.status === 'completed')) return 'after_turn';
  // A follow-up would close a server call that the next request is about to run.
  const blocks = [...transcript.openServerCalls, ...(append?.messages[0]?.content ?? [])];
  if (next.kind !== 'end' && !open?.abandoned && openServerCalls(blocks).length > 0) return 'after_turn';
  return dueEnding(step) ? 'after_end' : 'now';
}

async function runLimitOf(claimed: Claimed, agent: Agent, shared: Shared): Promise<RunLimit> {
  const { store, meter } = shared;
  const { claim, limits, totals, lostCalls } = claimed;
  const elsewhere = claimed.hasChildren ? await readSpending(store, treeCap(claim.uid)) : undefined;
  return {
    maxUsd: limits.redrivenUsd ?? (lower(agent.maxUsd ?? DEFAULT_MAX_USD, limits.maxUsd) as number),
    byDefault: agent.maxUsd === undefined && limits.maxUsd === undefined,
    totals,
    lostCalls,
    // Under a cap, the lost call's reservation has been counted for the day.
    onLost: isCapped(claimed, shared) ? undefined : (usd) => meter.countUncapped(0, usd),
    elsewhereUsd: elsewhere ? elsewhere.spentUsd + elsewhere.lostUsd + elsewhere.reservedUsd : 0,
    hasAbandonedCall: claimed.backlog !== undefined && (elsewhere?.reservedUsd ?? 0) > 0,
  };
}

/** A goal may lower its agent's limit, and not raise it. */
function lower(agents: number | undefined, goals: number | undefined): number | undefined {
  return agents === undefined || goals === undefined ? (agents ?? goals) : Math.min(agents, goals);
}
