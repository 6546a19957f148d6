import { z } from 'zod';
import { stringify } from '../../base/json.ts';
import type { Counts, Next } from '../../loop/ports.ts';
import type { CallOutcome, Reply } from '../../run/journal.ts';
import { POLLED_WAITS, type Totals } from '../../run/run.ts';
import { table } from '../lua/call.ts';
import { script } from '../lua/script.ts';
import type { ScriptFault } from '../redis/faults.ts';
import type { RunField } from '../run-fields.ts';
import type { Store } from '../store.ts';
import { type Claim, FENCED, type Frozen, frozenFields, under } from './fence.ts';

/** What a step has changed in its run's record. */
export interface Progress {
  totals: Totals;
  counts: Counts;
  /** Only when it is new. */
  frozen?: Frozen;
  lostCalls: number;
  /** When a follow-up can be delivered. */
  inbox?: 'now' | 'after_turn' | 'after_end';
  /** Only when it is new. */
  traceparent?: string;
  /** The answer that came back from a Message Batch has been used. */
  unbatched?: boolean;
}

export interface Saved {
  cancelled: boolean;
}

const saved = z.string().transform((answer): Saved => ({ cancelled: answer === 'cancelled' }));
const storeReply = script('runs/save-reply', {
  gathered: true,
  args: { ...FENCED, fields: 'fields', reply: 'large' },
  reply: saved,
});
const storeOutcomes = script('runs/save-outcomes', {
  gathered: true,
  args: { ...FENCED, callIds: 'list', outcomes: 'larges' },
  reply: saved,
});
const commit = script('runs/commit', {
  gathered: true,
  args: {
    ...FENCED,
    signals: 'number',
    steps: 'number?',
    next: table<object>(),
    fields: 'fields',
    output: 'large',
    entries: 'larges',
  },
  reply: saved,
});
const failBroken = script('runs/fail-broken', {
  args: { runId: 'text', jobId: 'text', message: 'text', detail: 'text' },
});

/** Opens the step: from here on, a crash does not ask the model again. */
export function saveReply(store: Store, claim: Claim, reply: Reply, progress: Progress): Promise<Saved> {
  return storeReply(store, { fields: fieldsOf(progress), reply: stringify(reply), ...under(claim) });
}

export function saveOutcomes(store: Store, claim: Claim, outcomes: Map<string, CallOutcome>): Promise<Saved> {
  return storeOutcomes(store, {
    ...under(claim),
    callIds: [...outcomes.keys()],
    outcomes: [...outcomes.values()].map((outcome) => stringify(outcome)),
  });
}

/**
 * Appends `entries`, gives up the claim and adds the run's next job. A resent commit finds the claim gone and is told
 * so; its job then comes back stale, which does no harm. Gives what became of the run, since a cancel overrules `wanted`.
 */
export async function commitStep(
  store: Store,
  claim: Claim,
  wanted: Next,
  entries: Buffer[],
  progress?: Progress,
): Promise<Next> {
  // A wait for a child, a cap or a batch rests on an earlier script. If a fail-over lost that, nothing would end it.
  const isSafe = wanted.kind !== 'wait' || entries.length > 0 || (await store.isConfirmed(claim.connection));
  const next: Next = isSafe ? wanted : { kind: 'interrupted' };
  const { output, unresolved } = next.kind === 'end' ? next : { output: undefined, unresolved: undefined };
  const { cancelled } = await commit(store, {
    signals: claim.signals,
    steps: progress?.totals.steps,
    next: transition(next, claim),
    fields: { tip: entries.length > 0 ? claim.id : undefined, unresolved, ...(progress && fieldsOf(progress)) },
    output: output === undefined ? undefined : stringify(output),
    entries,
    ...under(claim),
  });
  return cancelled ? { kind: 'end', status: 'cancelled', reason: 'cancelled' } : next;
}

function transition(next: Next, { wasIdle }: Claim): object {
  switch (next.kind) {
    case 'continue':
      return { kind: 'continue' };
    case 'end':
      return { kind: 'end', status: next.status, reason: next.reason, message: next.message, detail: next.detail };
    case 'wait': {
      const pending = (next.pending ?? []).map(({ timeoutMs, ...call }, order) => ({
        id: call.callId,
        json: stringify({ ...call, order }),
        timeoutMs,
      }));
      return { ...next, pending, polls: (POLLED_WAITS as readonly string[]).includes(next.reason) };
    }
    default:
      return { kind: 'back', wasIdle, polls: wasIdle };
  }
}

function fieldsOf(progress: Progress): Partial<Record<RunField, string | number>> {
  const { totals, counts, frozen, lostCalls, inbox, traceparent, unbatched } = progress;
  return {
    totals: JSON.stringify(totals),
    steps: totals.steps,
    counts: JSON.stringify(counts),
    lost: lostCalls,
    inbox,
    traceparent,
    ...(unbatched && { request: '', answer: '' }),
    ...(frozen && frozenFields(frozen)),
  };
}

/** Ends a run whose claim or commit fails in the script itself, as it would at every further try. */
export function failBrokenRun(store: Store, runId: string, jobId: string, fault: ScriptFault): Promise<void> {
  store.logger.error({ run: runId, detail: fault.message }, 'The step failed unexpectedly');
  const message = 'Stepherd could not read or save this run in Redis. Redrive the run once that is put right.';
  return failBroken(store, { runId, jobId, message, detail: fault.message });
}
