import type { Job } from 'bullmq';
import type { Agent } from '../../agent/agent.ts';
import { loadBullmq } from '../../base/libraries.cjs';
import type { HandBack } from '../../loop/model.ts';
import type { Next } from '../../loop/ports.ts';
import type { StepJob } from '../../store/bullmq/queues.ts';
import { nudgeQueues } from '../../store/bullmq/steps-queues.ts';
import { Fenced } from '../../store/lua/call.ts';
import { SHARED_LIMITS } from '../../store/lua/link.ts';
import { ScriptFault } from '../../store/redis/faults.ts';
import { type Claimed, claimStep } from '../../store/runs/claim.ts';
import { commitStep, failBrokenRun } from '../../store/runs/commit.ts';
import type { Store } from '../../store/store.ts';
import type { AccountHold } from '../asking/account-hold.ts';
import { adapt } from '../backlogs/steward.ts';
import type { Shared } from '../shared.ts';
import { traceStep } from './tracing.ts';
import { workStep } from './work-step.ts';

const { DelayedError, WaitingError } = loadBullmq();

export interface Taken {
  job: Job<StepJob>;
  token: string;
  agent: Agent;
  controller: AbortController;
  hold: AccountHold;
  /** Resolves when the worker begins to close. */
  closing: Promise<void>;
}

/** A job's return value, which the board shows. It holds none of a user's or the model's text. */
export interface JobSummary {
  tools: string[];
  outcome: string;
}

const suspectDelayMs = (): number => Math.ceil(100 + Math.random() * 900);

/** A job is only a request to look at its run: claim, step, commit with the next job, and only then return. */
export function processJob(taken: Taken, shared: Shared): Promise<JobSummary> {
  const claimId = crypto.randomUUID();
  // Cancels are listened for from before the claim, since one can follow it at once.
  return shared.interrupts.during(claimId, taken.job.data.run, taken.controller, () =>
    claimAndWork(claimId, taken, shared).catch(async (error) => {
      // A script that fails on this run would fail each time that its job came back.
      if (!(error instanceof ScriptFault)) throw error;
      await failBrokenRun(shared.store, taken.job.data.run, taken.job.id as string, error);
      return { tools: [], outcome: 'failed (internal_error)' };
    }),
  );
}

async function claimAndWork(claimId: string, taken: Taken, shared: Shared): Promise<JobSummary> {
  const { job, token, agent } = taken;
  const { store } = shared;
  // A fetch that was under way when the hold began can still bring a job.
  if (taken.hold.cause) return requeue(taken, store);

  const claimed = await claimStep(store, {
    claimId,
    runId: job.data.run,
    jobId: job.id as string,
    token,
    model: agent.model,
    backlogs: shared.settings.backlogs,
    suspectDelayMs: shared.hasSuspect ? suspectDelayMs() : undefined,
  });

  switch (claimed.kind) {
    case 'stale':
      return { tools: [], outcome: 'stale' };
    case 'lost':
      throw new WaitingError();
    case 'full':
      await Promise.race([store.outage.room(), taken.closing]);
      return requeue(taken, store);
    case 'early':
      return delay(taken, store, claimed.forMs);
    case 'held':
      return closeQueue(taken, store, claimed.forMs);
    case 'claimed':
      try {
        return await workAlone(claimed, taken, shared);
      } catch (error) {
        if (error instanceof Fenced) return requeue(taken, store);
        throw error;
      }
  }
}

/**
 * A dead worker's jobs come back together, so a run that kills its worker would take the same neighbours down
 * each time. So a process works on one such suspect at a time, and only the run at fault keeps crashing.
 */
async function workAlone(claimed: Claimed, taken: Taken, shared: Shared): Promise<JobSummary> {
  if (claimed.crashes < SHARED_LIMITS.suspectAfterCrashes) return work(claimed, taken, shared);
  if (shared.hasSuspect) {
    await commitStep(shared.store, claimed.claim, { kind: 'interrupted' }, []);
    return delay(taken, shared.store, suspectDelayMs());
  }
  shared.hasSuspect = true;
  try {
    return await work(claimed, taken, shared);
  } finally {
    shared.hasSuspect = false;
  }
}

async function work(claimed: Claimed, taken: Taken, shared: Shared): Promise<JobSummary> {
  const agent = claimed.backlog ? adapt(taken.agent, claimed.backlog) : taken.agent;
  const model = shared.holds.around(shared.model, claimed.counts);
  const { next, tools } = await traceStep(claimed, agent, model, (trace) =>
    workStep(claimed, { agent, controller: taken.controller, trace }, shared),
  );
  return isHandBack(next) ? handBack(next, taken, shared.store) : { tools, outcome: describe(next) };
}

function isHandBack(next: Next): next is HandBack {
  return next.kind !== 'continue' && next.kind !== 'wait' && next.kind !== 'end';
}

function describe(next: Exclude<Next, HandBack>): string {
  if (next.kind === 'continue') return 'continues';
  return `${next.kind === 'wait' ? 'waiting' : next.status} (${next.reason})`;
}

async function handBack(next: HandBack, taken: Taken, store: Store): Promise<never> {
  if (next.kind === 'rate_limited')
    return next.model === taken.agent.model
      ? closeQueue(taken, store, next.forMs)
      : delay(taken, store, Math.min(next.forMs, SHARED_LIMITS.holdPollMs));
  if (next.kind === 'account_fault') await taken.hold.begin(next.model, next.message);
  return requeue(taken, store);
}

// Each of these three throws the error that tells BullMQ that the job has been moved, and has not failed.

async function closeQueue(taken: Taken, store: Store, forMs: number): Promise<never> {
  await store.send(() => store.queue(taken.agent.name).rateLimit(Math.min(forMs, SHARED_LIMITS.holdPollMs)));
  return requeue(taken, store);
}

async function delay({ job, token }: Taken, store: Store, forMs: number): Promise<never> {
  await store.outage.outlast(() => job.moveToDelayed(Math.ceil(Date.now() + forMs), token));
  throw new DelayedError();
}

async function requeue({ job, token, agent }: Taken, store: Store): Promise<never> {
  // This fails if the lock has been lost, and then the job is already someone else's.
  await store.outage.outlast(() => job.moveToWait(token)).catch(() => {});
  await nudgeQueues(store, { agents: [agent.name] });
  throw new WaitingError();
}
