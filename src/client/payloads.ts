import { type ErrorCode, StepherdError } from '../base/errors.ts';
import { number } from '../base/figures.ts';
import { parseJson } from '../base/json.ts';
import { hasMoreValuesThan } from '../base/json-text.ts';
import { formatBytes, LIMITS, MOST_GOAL_JSON_BYTES, MOST_PARSED_VALUES } from '../base/limits.ts';
import { nameSchema, runIdSchema } from '../run/names.ts';
import type { ActiveGoal } from '../store/bullmq/goals-queue.ts';
import type { RejectedGoal } from '../store/runs/rejected-goals.ts';
import type { Store } from '../store/store.ts';
import { enqueue, type Goal, goalSchema } from './goals.ts';
import { readSentOptions } from './sent-options.ts';

export type Refusal = Omit<RejectedGoal, 'id' | 'payload'>;

const REASONS: Partial<Record<ErrorCode, Refusal['reason']>> = {
  invalid: 'malformed_goal',
  conflict: 'conflicting_goal',
  too_large: 'goal_too_large',
};
const MESSAGE_CHARS = 2000;
const PASS_A_REFERENCE = 'store the goal elsewhere, and pass a reference';
/** A goal's first try may be in a batch with others. Later tries take it alone, so a crash then is its own doing. */
const MOST_TRIES = 3;

/** Enqueues the goal that a job's data holds, or says why it never can be. Throws only temporary faults. */
export async function enqueuePayload(store: Store, payload: string, defaultId: string): Promise<Refusal | undefined> {
  let goal: Partial<Goal> = {};
  try {
    goal = parseGoal(payload);
    await enqueue(store, { ...goal, id: goal.id ?? defaultId } as Goal, { parsed: true });
    return undefined;
  } catch (error) {
    const reason = error instanceof StepherdError && REASONS[error.code];
    if (!reason) throw error;
    return {
      runId: runIdSchema.safeParse(goal.id).data ?? defaultId,
      agent: nameSchema.safeParse(goal.agent).data ?? '-',
      reason,
      message: error.message.slice(0, MESSAGE_CHARS).toWellFormed(),
    };
  }
}

/** The refusal of a job whose data it is not safe to parse. */
export function refuseUnread({ bytes, tries }: ActiveGoal, runId: string): Refusal | undefined {
  if (bytes > MOST_GOAL_JSON_BYTES) {
    const message = `The job's data is over the limit of ${formatBytes(MOST_GOAL_JSON_BYTES)}: ${PASS_A_REFERENCE}.`;
    return { runId, agent: '-', reason: 'goal_too_large', message };
  }
  if (tries <= MOST_TRIES) return undefined;
  const message =
    `Taking this goal in (${formatBytes(bytes)}) ended in a crash or an error ${MOST_TRIES} times. ` +
    'See the logs of the workers and servers. If they ran out of memory, give them more or send a smaller goal.';
  return { runId, agent: '-', reason: 'crash_loop', message };
}

function parseGoal(payload: string): Partial<Goal> {
  if (hasMoreValuesThan(MOST_PARSED_VALUES, payload)) {
    const fault = `is over the limit of ${number(LIMITS.values)} values`;
    throw new StepherdError('too_large', `The job's data ${fault}: ${PASS_A_REFERENCE}.`);
  }
  const remedy = 'send an object such as { "agent": "triage", "goal": "…" }';
  let goal: unknown;
  try {
    goal = parseJson(payload);
  } catch {
    // The parser's own message quotes the text, which may be part of a context.
    throw new StepherdError('invalid', `The job's data is not JSON: ${remedy}.`);
  }
  if (typeof goal === 'object' && goal !== null && !Array.isArray(goal)) return readSentOptions(goalSchema, goal);
  throw new StepherdError('invalid', `The job's data is not a JSON object: ${remedy}.`);
}
