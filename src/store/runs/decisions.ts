/** What people do to a run. Each script writes its fact and wakes the run, so that none is lost to a commit. */
import { z } from 'zod';
import { fingerprint, type Json, stringify } from '../../base/json.ts';
import { userMessage } from '../../run/content.ts';
import { type Decision, STATUSES } from '../../run/run.ts';
import { table } from '../lua/call.ts';
import { flag } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

const ON_A_RUN = { runId: 'text', operation: 'operation' } as const;
const decided = z.enum(['decided', 'no_run', 'not_waiting', 'conflict', 'other_attempt']);
const refusal = z.enum(['child', 'deleting', 'conflict']).optional();
type Refusal = z.output<typeof refusal>;

const decide = script('runs/decide', {
  args: {
    ...ON_A_RUN,
    callId: 'text',
    question: 'text',
    verdict: 'text',
    attempt: 'number?',
    decision: table<Omit<Decision, 'at'>>(),
    outcome: 'large',
  },
  reply: decided,
});
const cancel = script('runs/cancel', { args: { ...ON_A_RUN, message: 'text' }, reply: flag });
const send = script('runs/send', {
  access: 'write',
  args: { ...ON_A_RUN, messageId: 'text?', hash: 'text?', message: 'large' },
  reply: refusal,
});

/** Ends some of the children that a large family's cancel has only marked, and says whether more may be left. */
export const endCancelled = script('runs/end-cancelled', { reply: flag });

/** A `bulk` redrive goes behind new goals. Gives the run's status if that is not `failed`. */
export const redriveRun = script('runs/redrive', {
  access: 'write',
  args: { ...ON_A_RUN, restart: 'flag', bulk: 'flag', maxUsd: 'number?' },
  reply: z.enum(['redriven', 'not_found', 'child', 'deleting', ...STATUSES]),
});

/** `result` is that of a write that `happened`. */
export function decideCall(
  store: Store,
  runId: string,
  callId: string,
  decision: Omit<Decision, 'at'>,
  { result = null, attempt }: { result?: Json; attempt?: number } = {},
): Promise<z.output<typeof decided>> {
  const { kind } = decision;
  return decide(store, {
    runId,
    callId,
    decision,
    question: kind === 'approved' || kind === 'denied' ? 'approval' : 'outcome_unknown',
    // Two decisions are the same if this is: who made them, and why, does not matter.
    verdict: kind === 'happened' ? `${kind} ${fingerprint(result)}` : kind,
    // "It did not happen" runs the write again, so with no attempt it can only be an answer to the first.
    attempt: attempt ?? (kind === 'not_happened' ? 1 : undefined),
    outcome: kind === 'happened' ? stringify({ result }) : undefined,
  });
}

export async function cancelRun(store: Store, runId: string, message: string): Promise<void> {
  if (await cancel(store, { runId, message })) while (await endCancelled(store));
}

export async function isCancelled(store: Store, id: string): Promise<boolean> {
  return (await store.send((redis) => redis.hexists(store.key(`run:${id}`), 'cancel'))) === 1;
}

/** Gives why the message was refused, if it was. One whose id the run has had, with the same text, changes nothing. */
export function sendMessage(store: Store, runId: string, text: string, messageId?: string): Promise<Refusal> {
  return send(store, { runId, messageId, hash: messageId && fingerprint(text), message: stringify(userMessage(text)) });
}
