import type { Answer, ModelFault } from '../model.ts';
import type { ClaimedStep, Next, StepOutcome, StepPorts } from '../ports.ts';
import { dropped } from './appending.ts';
import { billedFor } from './spending.ts';

interface FailureCounts {
  /** The retries since the model last replied, and how long the run has waited for them. */
  retry?: { attempts: number; waitedMs: number };
  /** How often in a row the API has said that the transcript is too long. */
  overflows?: number;
  /** The context window that the API then named, in tokens. */
  window?: number;
}

type Rejection = ModelFault & { kind: 'rejected' };

const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 60_000;
const MOST_OVERFLOWS = 5;
const WINDOW_FULL: Rejection = {
  kind: 'rejected',
  reason: 'context_window',
  message: "The model's context window filled up, and no summary can make room. Give it a smaller goal.",
};

/** What the run does when the model gave no reply that it can use. Anything that was billed is still journalled. */
export function withoutReply(answer: Answer, step: ClaimedStep, { retryMs }: StepPorts): StepOutcome {
  const spent = billedFor(answer);
  const append = spent && dropped(spent, causeOfLoss(answer), step);
  switch (answer.kind) {
    case 'transient':
      return { next: retryLater(answer.message, step.counts, retryMs), append };
    case 'rejected':
      return { next: summariseOrFail(answer, step), append };
    case 'reply':
      return { next: summariseOrFail(WINDOW_FULL, step), append };
    default:
      return { next: answer, append };
  }
}

export function overflowed(answer: Answer): boolean {
  return answer.kind === 'reply' && answer.reply.stopReason === 'model_context_window_exceeded';
}

/** The queue retries, not the SDK, so that the wait holds no slot and survives the worker. */
function retryLater(cause: string, counts: FailureCounts, retryMs: number): Next {
  // Only the waits between retries count, so that a pause or a hold uses up none of `retryMs`.
  const { attempts, waitedMs } = counts.retry ?? { attempts: 0, waitedMs: 0 };
  if (waitedMs >= retryMs) {
    const message = `The model still failed after ${attempts + 1} attempts. Redrive the run when it is back. ${cause}`;
    return { kind: 'end', status: 'failed', reason: 'model_unavailable', message };
  }
  const delayMs = Math.min(FIRST_DELAY_MS * 2 ** attempts, LONGEST_DELAY_MS, retryMs / 10);
  const forMs = Math.ceil(delayMs * (0.75 + Math.random() / 2));
  counts.retry = { attempts: attempts + 1, waitedMs: waitedMs + forMs };
  return { kind: 'wait', reason: 'retry', message: cause, forMs };
}

export function forgetRetries(counts: FailureCounts): void {
  counts.retry = undefined;
}

/** A transcript that is too long is only counted here. The next step sees the count, and summarises. */
function summariseOrFail({ reason, message, window }: Rejection, step: ClaimedStep): Next {
  const counts: FailureCounts = step.counts;
  const overflows = (counts.overflows ?? 0) + 1;
  const canSummarise = reason === 'context_window' && step.transcript.counted && overflows <= MOST_OVERFLOWS;
  if (!canSummarise) return { kind: 'end', status: 'failed', reason, message };
  counts.overflows = overflows;
  counts.window = window ?? counts.window;
  return { kind: 'continue' };
}

export function overflowsOf(step: ClaimedStep): { times: number; window?: number } {
  const { overflows = 0, window }: FailureCounts = step.counts;
  return { times: overflows, window };
}

export function forgetOverflows(counts: FailureCounts): void {
  counts.overflows = undefined;
}

function causeOfLoss(fault: Answer): string {
  if (fault.kind === 'reply') return 'context_window';
  if (fault.kind === 'rejected') return fault.reason;
  return fault.kind === 'continue' ? 'kept_short' : 'cut_stream';
}
