import { type ErrorCode, StepherdError } from '../run/errors.ts';
import { formatBytes, MOST_GOAL_JSON_BYTES } from '../run/limits.ts';
import { nameSchema, runIdSchema } from '../run/names.ts';
import type { RejectedGoal } from '../store/letters.ts';
import type { Store } from '../store/store.ts';
import { enqueue, type Goal } from './goals.ts';

export type Refusal = Omit<RejectedGoal, 'id' | 'payload'>;

const REASONS: Partial<Record<ErrorCode, Refusal['reason']>> = {
  invalid: 'malformed_goal',
  conflict: 'conflicting_goal',
  too_large: 'goal_too_large',
};
const MESSAGE_CHARS = 2000;

/** Enqueues the goal that a job's data holds, or says why it never can be. Throws only what may pass. */
export async function enqueuePayload(store: Store, payload: string, defaultId: string): Promise<Refusal | undefined> {
  let goal: Partial<Goal> = {};
  try {
    goal = parseGoal(payload);
    await enqueue(store, { ...goal, id: goal.id ?? defaultId } as Goal);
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

function parseGoal(payload: string): Partial<Goal> {
  if (payload.length > MOST_GOAL_JSON_BYTES) {
    const fault = `is over the limit of ${formatBytes(MOST_GOAL_JSON_BYTES)}`;
    throw new StepherdError('too_large', `The job's data ${fault}: store the goal elsewhere, and pass a reference.`);
  }
  const remedy = 'send an object such as { "agent": "triage", "goal": "…" }';
  let goal: unknown;
  try {
    goal = JSON.parse(payload);
  } catch {
    // The parser's own message quotes the text, which may be part of a context.
    throw new StepherdError('invalid', `The job's data is not JSON: ${remedy}.`);
  }
  if (typeof goal === 'object' && goal !== null && !Array.isArray(goal)) return goal;
  throw new StepherdError('invalid', `The job's data is not a JSON object: ${remedy}.`);
}
