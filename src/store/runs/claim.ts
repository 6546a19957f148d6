import { z } from 'zod';
import type { Effort } from '../../agent/agent.ts';
import type { Namesakes } from '../../agent/namesakes.ts';
import type { JsonObject } from '../../base/json.ts';
import type { Answer } from '../../loop/model.ts';
import type { Counts } from '../../loop/ports.ts';
import type { OpenStep } from '../../run/journal.ts';
import { NO_TOTALS, type Totals } from '../../run/run.ts';
import { type Cap, inheritedCaps } from '../limits/caps.ts';
import { table } from '../lua/call.ts';
import { count, flag, hash, jsonOf, maybeText, named } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import { RedisFull } from '../redis/faults.ts';
import type { Store } from '../store.ts';
import type { Claim, Frozen } from './fence.ts';
import { resolveOpenStep } from './open-step.ts';

export interface Claimed {
  kind: 'claimed';
  claim: Claim;
  /** Workers that have died on this step. */
  crashes: number;
  /** Of those, the ones that may have been asking the model, and whose cost has not been counted. */
  lostCalls: number;
  /** The goal's own, and the one that a redrive gave. */
  limits: { maxUsd?: number; timeoutMs?: number; redrivenUsd?: number };
  context: JsonObject;
  totals: Totals;
  counts: Counts;
  frozen?: Frozen;
  /** `lastWriter` is the claim that last appended a step. */
  journal: { length: number; lastWriter: string };
  open?: OpenStep;
  traceparent?: string;
  rootUid: string;
  namesakes: Namesakes;
  /** The caps that a sub-agent's run is under because its parent is. */
  caps: Cap[];
  hasChildren: boolean;
  backlog?: { name: string; inBatch: boolean; model?: string; effort?: Effort };
  /** Its call is in a Message Batch, or has come back from one. */
  batched?: { maxTokens: number; answer?: Answer };
}

export type ClaimResult =
  | Claimed
  /** `stale`: the run names another job, or none. `lost`: another worker has this job now. `full`: Redis has no room. */
  | { kind: 'stale' | 'lost' | 'full' }
  /** `held`: all the agent's steps must wait, since it is paused or its model is held. `early`: only this one must. */
  | { kind: 'held' | 'early'; forMs: number };

export interface ClaimRequest {
  runId: string;
  claimId: string;
  jobId: string;
  token: string;
  /** The agent's model, for a run that has not frozen one. */
  model: string;
  /** The backlogs whose rows this worker takes. */
  backlogs: 'all' | readonly string[];
  /** Set while this worker has a suspect: another is put off by this long. */
  suspectDelayMs?: number;
}

const claim = script('runs/claim', {
  // No step begins on a full Redis, which it would fill further.
  access: 'write',
  gathered: true,
  args: {
    runId: 'text',
    claimId: 'text',
    jobId: 'text',
    token: 'text',
    model: 'text',
    backlogs: table<Record<string, true> | undefined>(),
    suspectDelayMs: 'number?',
  },
  reply: named(
    z.discriminatedUnion('kind', [
      z.object({ kind: z.enum(['stale', 'lost']) }),
      z.object({ kind: z.enum(['held', 'early']), forMs: z.number() }),
      z.object({
        ...{
          kind: z.literal('claimed'),
          uid: z.string(),
          wasIdle: flag,
          inBatch: flag,
          length: count,
          step: hash.optional(),
        },
        ...{ signals: count, crashes: count, lost: count, asked: count, redrivenUsd: jsonOf<number>().optional() },
        ...{ model: maybeText, tip: maybeText, traceparent: maybeText, rootUid: maybeText, backlog: maybeText },
        ...{
          children: maybeText,
          request: maybeText,
          answer: maybeText,
          caps: maybeText,
          context: jsonOf<JsonObject>(),
        },
        limits: jsonOf<Claimed['limits']>().optional(),
        totals: jsonOf<Totals>().optional(),
        counts: jsonOf<Counts>().optional(),
        frozen: jsonOf<Omit<Frozen, 'model'>>().optional(),
        namesakes: jsonOf<Namesakes>().optional(),
        choice: jsonOf<{ model?: string; effort?: Effort }>().optional(),
      }),
    ]),
  ),
});

export async function claimStep(store: Store, request: ClaimRequest): Promise<ClaimResult> {
  const { runId, claimId } = request;
  const backlogs =
    request.backlogs === 'all' ? undefined : Object.fromEntries(request.backlogs.map((name) => [name, true as const]));
  const run = await claim(store, { ...request, backlogs }).catch((error) =>
    error instanceof RedisFull ? { kind: 'full' as const } : Promise.reject(error),
  );
  if (run.kind !== 'claimed') return run;

  const { uid, signals, wasIdle } = run;
  return {
    kind: 'claimed',
    claim: { id: claimId, runId, uid, signals, wasIdle, connection: store.connection },
    crashes: run.crashes,
    lostCalls: run.lost,
    limits: { ...run.limits, redrivenUsd: run.redrivenUsd },
    context: run.context,
    totals: run.totals ?? { ...NO_TOTALS },
    counts: run.counts ?? {},
    frozen: run.frozen && { ...run.frozen, model: run.model as string },
    journal: { length: run.length, lastWriter: run.tip ?? '' },
    open: run.step && (await resolveOpenStep(store, run.step)),
    traceparent: run.traceparent,
    rootUid: run.rootUid ?? uid,
    namesakes: run.namesakes ?? {},
    caps: inheritedCaps(run.caps),
    hasChildren: run.children !== undefined,
    backlog: run.backlog ? { name: run.backlog, inBatch: run.inBatch, ...run.choice } : undefined,
    batched: run.request
      ? { maxTokens: run.asked, answer: run.answer ? JSON.parse(run.answer) : undefined }
      : undefined,
  };
}
