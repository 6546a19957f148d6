import { z } from 'zod';
import type { Effort } from '../../agent/agent.ts';
import type { Namesakes } from '../../agent/namesakes.ts';
import type { JsonObject } from '../../base/json.ts';
import type { Answer } from '../../loop/model.ts';
import type { Counts } from '../../loop/ports.ts';
import type { OpenStep } from '../../run/journal.ts';
import { NO_TOTALS, type Totals } from '../../run/run.ts';
import { type Cap, inheritedCaps } from '../limits/caps.ts';
import { table, type Values } from '../lua/call.ts';
import { count, flag, hash, jsonOf, maybeText, named } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import { RedisFull } from '../redis/faults.ts';
import type { FieldsFor } from '../run-fields.ts';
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

type ClaimResult =
  | Claimed
  /** `stale`: the run names another job, or none. `lost`: another worker has this job now. `full`: Redis has no room. */
  | { kind: 'stale' | 'lost' | 'full' }
  /** `held`: all the agent's steps must wait, since it is paused or its model is held. `early`: only this one must. */
  | { kind: 'held' | 'early'; forMs: number };

const REQUEST = {
  runId: 'text',
  claimId: 'text',
  jobId: 'text',
  token: 'text',
  /** The agent's model, for a run that has not frozen one. */
  model: 'text',
  /** Set while this worker has a suspect: another is put off by this long. */
  suspectDelayMs: 'number?',
} as const;

/** `backlogs` are those whose rows this worker takes. */
type ClaimRequest = Values<typeof REQUEST> & { backlogs: 'all' | readonly string[] };

const runFields = {
  uid: z.string(),
  context: jsonOf<JsonObject>(),
  limits: jsonOf<Claimed['limits']>().optional(),
  redrivenUsd: jsonOf<number>().optional(),
  traceparent: maybeText,
  crashes: count,
  lost: count,
  signals: count,
  tip: maybeText,
  totals: jsonOf<Totals>().optional(),
  counts: jsonOf<Counts>().optional(),
  frozen: jsonOf<Omit<Frozen, 'model'>>().optional(),
  model: maybeText,
  rootUid: maybeText,
  caps: maybeText,
  namesakes: jsonOf<Namesakes>().optional(),
  children: maybeText,
  backlog: maybeText,
  request: maybeText,
  asked: count,
  answer: maybeText,
} satisfies Record<keyof FieldsFor<'claimed'>, z.ZodType>;
const journalState = { length: count, step: hash.optional() };
const backlogTerms = { inBatch: flag, choice: jsonOf<{ model?: string; effort?: Effort }>().optional() };

const claim = script('runs/claim', {
  // No step begins on a full Redis, which it would fill further.
  access: 'write',
  gathered: true,
  args: { ...REQUEST, backlogs: table<Record<string, true> | undefined>() },
  reply: named(
    z.discriminatedUnion('kind', [
      z.object({ kind: z.enum(['stale', 'lost']) }),
      z.object({ kind: z.enum(['held', 'early']), forMs: z.number() }),
      z.object({ kind: z.literal('claimed'), wasIdle: flag, ...runFields, ...journalState, ...backlogTerms }),
    ]),
  ),
});

export async function claimStep(store: Store, request: ClaimRequest): Promise<ClaimResult> {
  const { runId, claimId } = request;
  const backlogs =
    request.backlogs === 'all' ? undefined : Object.fromEntries(request.backlogs.map((name) => [name, true as const]));
  const run = await claim(store, Object.assign({}, request, { backlogs })).catch((error) =>
    error instanceof RedisFull ? { kind: 'full' as const } : Promise.reject(error),
  );
  if (run.kind !== 'claimed') return run;

  const { uid, signals, wasIdle } = run;
  return {
    kind: 'claimed',
    claim: { id: claimId, runId, uid, signals, wasIdle, connection: store.connection },
    crashes: run.crashes,
    lostCalls: run.lost,
    limits: { redrivenUsd: run.redrivenUsd, ...run.limits },
    context: run.context,
    totals: run.totals ?? { ...NO_TOTALS },
    counts: run.counts ?? {},
    frozen: run.frozen && { model: run.model as string, ...run.frozen },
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
