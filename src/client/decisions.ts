import { z } from 'zod';
import { check, StepherdError } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { nameSchema } from '../run/names.ts';
import type { Decision, Page, Run } from '../run/run.ts';
import { decideCall } from '../store/runs/decisions.ts';
import type { Store } from '../store/store.ts';
import { checkId, noSuchRun } from './lookup.ts';
import type { RunReader } from './reader.ts';
import { serialise } from './serialise.ts';

export interface Approval {
  /** Who decided, for the record. */
  by?: string;
}

export interface Denial extends Approval {
  /** The model reads this. */
  reason?: string;
}

export interface Resolution extends Approval {
  /** `false` runs the call again. */
  happened: boolean;
  /** What the tool would have returned. */
  result?: unknown;
  /** The pending call's `attempt`. Without it, `happened: false` is refused on any attempt but the first. */
  attempt?: number;
}

export interface BulkResolution extends Resolution {
  tool: string;
  agent?: string;
  limit?: number;
  dryRun?: boolean;
}

export interface ResolvedCalls {
  count: number;
  calls: { id: string; callId: string }[];
  /** Waiting calls to the tool that were left alone, because they are at another `attempt`. */
  passedOver: number;
  dryRun: boolean;
}

export const approvalSchema = z.strictObject({ by: z.string().min(1).max(256).optional() });
export const denialSchema = approvalSchema.extend({ reason: z.string().max(10_000).optional() });
export const resolutionSchema = approvalSchema
  .extend({ happened: z.boolean(), result: z.unknown().optional(), attempt: z.int().positive().optional() })
  .refine(({ happened, result }) => happened || result === undefined, {
    path: ['result'],
    error: 'a call that did not happen has none',
  });
const bulkSchema = resolutionSchema.safeExtend({
  tool: nameSchema,
  agent: nameSchema.optional(),
  limit: z.int().positive().optional(),
  dryRun: z.boolean().default(false),
});

export function approve(store: Store, id: string, callId: string, options: Approval): Promise<void> {
  const { by = null } = check(approvalSchema, options, 'The approval');
  return decide(store, id, callId, { kind: 'approved', by, reason: null });
}

export function deny(store: Store, id: string, callId: string, options: Denial): Promise<void> {
  const { by = null, reason = null } = check(denialSchema, options, 'The denial');
  return decide(store, id, callId, { kind: 'denied', by, reason });
}

export function resolve(store: Store, id: string, callId: string, options: Resolution): Promise<void> {
  const { by = null, happened, result, attempt } = check(resolutionSchema, options, 'The resolution');
  return decide(
    store,
    id,
    callId,
    { kind: happened ? 'happened' : 'not_happened', by, reason: null },
    { result, attempt },
  );
}

export async function resolveAll(store: Store, runs: RunReader, options: BulkResolution): Promise<ResolvedCalls> {
  const {
    tool,
    agent,
    limit = Number.POSITIVE_INFINITY,
    dryRun,
    ...resolution
  } = check(bulkSchema, options, 'The resolution');
  const meant = resolution.attempt ?? (resolution.happened ? undefined : 1);
  let passedOver = 0;
  // All are listed before any is touched: a call that runs again may come back unknown, and is then a new question.
  const waiting: ResolvedCalls['calls'] = [];
  for (let page: Page<Run> | undefined; page?.cursor !== null; ) {
    page = await runs.list({ agent, status: 'waiting', reason: 'outcome_unknown' }, 200, page?.cursor);
    for (const { id, pending } of page.items) {
      for (const { callId, attempt } of pending.filter((call) => call.tool === tool && !call.runId)) {
        if (attempt === (meant ?? attempt)) waiting.push({ id, callId });
        else passedOver += 1;
      }
    }
  }

  const calls: ResolvedCalls['calls'] = [];
  for (const call of waiting.reverse().slice(0, limit)) {
    const done = dryRun || (await resolve(store, call.id, call.callId, resolution).then(() => true, ignoreSettled));
    if (done) calls.push(call);
  }
  return { count: calls.length, calls, passedOver, dryRun };
}

function ignoreSettled(error: StepherdError): false {
  if (error.code === 'conflict' || error.code === 'not_found') return false;
  throw error;
}

async function decide(
  store: Store,
  id: string,
  callId: string,
  decision: Omit<Decision, 'at'>,
  { result = null, attempt }: Pick<Resolution, 'result' | 'attempt'> = {},
): Promise<void> {
  const call = check(z.string().min(1).max(256), callId, "The call's id");
  const json = JSON.parse(serialise('result', result, LIMITS.storedResultBytes));
  const outcome = await decideCall(store, checkId(id), call, decision, { result: json, attempt });
  if (outcome === 'decided') return;
  if (outcome === 'no_run') throw noSuchRun(id);

  const subject = `The call ${JSON.stringify(call)} of the run ${JSON.stringify(id)}`;
  if (outcome === 'other_attempt') {
    const fault = attempt ? `is not at attempt ${attempt}` : 'has run again since its first attempt';
    const remedy = `look in the service again, and give the "attempt" that the run's "pending" shows now`;
    throw new StepherdError('conflict', `${subject} ${fault}, so nothing was changed: ${remedy}.`, {
      fields: ['attempt'],
    });
  }
  if (outcome === 'conflict')
    throw new StepherdError('conflict', `${subject} has already been decided otherwise, and that stands.`);
  const wanted =
    decision.kind === 'approved' || decision.kind === 'denied' ? 'an approval' : 'its outcome to be resolved';
  throw new NotWaiting(
    'conflict',
    `${subject} is not waiting for ${wanted}: the run's "pending" shows the calls that are.`,
  );
}

/** The run is not waiting for this decision. The call may be a sub-agent's, or not exist: `ownerOfCall` finds out which. */
export class NotWaiting extends StepherdError {}
