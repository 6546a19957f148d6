/** Goals that could not become runs. With no record to point to, each keeps its payload in its dead letter. */

import { LIMITS } from '../../base/limits.ts';
import type { Values } from '../lua/call.ts';
import { script } from '../lua/script.ts';
import { readText } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';
import { NO_PREVIEW, previewOfGoal } from './previews.ts';

/** `id` is the dead letter's, and `runId` is the one that its run would have had. */
const GOAL = { id: 'text', runId: 'text', agent: 'text', reason: 'text', message: 'text' } as const;

export type RejectedGoal = Values<typeof GOAL> & {
  reason: 'malformed_goal' | 'conflicting_goal' | 'goal_too_large' | 'crash_loop';
  /** As it was given, which may not be JSON. As bytes, it is kept without being parsed. */
  payload: string | Buffer;
};

const reject = script('dead-letters/reject-goal', {
  access: 'write',
  args: { ...GOAL, preview: 'text', webhookBody: 'text', payload: 'large' },
});

export async function rejectGoal(store: Store, goal: RejectedGoal): Promise<void> {
  const { runId, agent, reason, message, payload } = goal;
  const isText = typeof payload === 'string';
  const bytes = isText ? Buffer.from(payload.slice(0, LIMITS.storedResultBytes)) : payload;
  const kept = bytes.subarray(0, LIMITS.storedResultBytes);
  const run = { id: runId, agent, status: 'rejected', reason, message };
  const webhookBody = JSON.stringify({ type: 'goal.rejected', sequence: 0, run });
  await reject(store, { ...goal, payload: kept, preview: isText ? previewOfGoal(payload) : NO_PREVIEW, webhookBody });
}

export async function readRejectedGoal(
  store: Store,
  id: string,
): Promise<{ runId: string; payload: string } | undefined> {
  const [runId, payload] = await store.send((redis) => redis.hmget(store.key(`letter:${id}`), 'as', 'payload'));
  return runId ? { runId, payload: await readText(store, payload ?? '') } : undefined;
}
