import { z } from 'zod';
import { check, StepherdError } from '../base/errors.ts';
import { fingerprint, type Json, type JsonObject } from '../base/json.ts';
import { LIMITS } from '../base/limits.ts';
import { producersTraceparent } from '../base/traceparent.ts';
import { durationSchema, nameSchema, runIdSchema } from '../run/names.ts';
import { createRun, type Membership, type Start } from '../store/runs/create.ts';
import type { Store } from '../store/store.ts';
import { type Origin, serialise } from './serialise.ts';

export interface Goal {
  agent: string;
  /** Text, or any JSON value. Give a whole number past 2^53 as text or as a BigInt, which arrives as text. */
  goal: unknown;
  /** Enqueueing the same goal under the same id again does nothing, so retries are safe. Default: random. */
  id?: string;
  /** Trusted data for the tools, such as who is asking. It is stored, so it should hold no credentials. */
  context?: Record<string, unknown>;
  /** Lowers the agent's dollar limit for this run. */
  maxUsd?: number;
  /** Lowers how long this run may work. */
  timeoutMs?: number;
  /** The run waits this long before it queues. Default: 0. */
  delayMs?: number;
  /** Or until this time, in ISO 8601 with an offset. One in the past means now. */
  runAt?: string;
  /** Whose goal it is, such as a tenant. An agent's groups share its workers fairly. */
  group?: string;
  /** The W3C trace that the run continues. A malformed one is ignored. Default: the active span's. */
  traceparent?: string;
}

export interface Enqueued {
  id: string;
  /** False if the run was already there. */
  created: boolean;
}

const LONGEST_DELAY_MS = 3653 * 24 * 3_600_000;

export const goalSchema = z.strictObject({
  agent: nameSchema,
  goal: z.unknown().refine((goal) => goal != null && (typeof goal !== 'string' || /\S/.test(goal)), 'it is empty'),
  id: runIdSchema.optional(),
  context: z.record(z.string(), z.unknown(), 'expected a JSON object').optional(),
  maxUsd: z.number().positive().optional(),
  timeoutMs: durationSchema.optional(),
  delayMs: z.int().nonnegative().max(LONGEST_DELAY_MS, 'use at most ten years').optional(),
  runAt: z.iso
    .datetime({ offset: true, abort: true, error: 'use ISO 8601 with an offset, such as "2030-01-31T09:00:00+01:00"' })
    .refine((time) => Date.parse(time) - Date.now() <= LONGEST_DELAY_MS, 'use a time within ten years')
    .optional(),
  group: runIdSchema.optional(),
  traceparent: z
    .preprocess((given) => (typeof given === 'string' ? given : undefined), z.string().optional())
    .optional(),
});

/** The one way in: every goal becomes a run here. */
export async function enqueue(
  store: Store,
  request: Goal,
  origin: Origin & { row?: Membership } = {},
): Promise<Enqueued> {
  const { row } = origin;
  // The id is made before sending, so that a resent command finds the same run.
  const { agent, id = crypto.randomUUID(), maxUsd, timeoutMs, ...given } = check(goalSchema, request, 'The goal');
  const goal = serialise('goal', given.goal, LIMITS.goalBytes, origin);
  const context = serialise('context', given.context ?? {}, LIMITS.contextBytes, origin);
  const same = fingerprint([agent, JSON.parse(goal) as Json, JSON.parse(context) as JsonObject]);

  const outcome = await createRun(store, {
    id,
    agent,
    goal,
    context,
    fingerprint: same,
    limits: { maxUsd, timeoutMs },
    traceparent: producersTraceparent(given.traceparent),
    group: given.group,
    start: startOf(given),
    row,
  });
  if (outcome === 'stopped') throw new StepherdError('conflict', `The backlog "${row?.name}" has been stopped.`);
  if (outcome !== 'conflict') return { id, created: outcome === 'created' };
  const message = `The id ${JSON.stringify(id)} already names a run with another agent, goal or context: use a new id.`;
  throw new StepherdError('conflict', message, { fields: ['id'] });
}

function startOf({ delayMs, runAt }: Pick<Goal, 'delayMs' | 'runAt'>): Start | undefined {
  if (runAt === undefined) return delayMs ? { afterMs: delayMs } : undefined;
  if (delayMs === undefined) return { atMs: Date.parse(runAt) };
  throw new StepherdError('invalid', 'The goal has both delayMs and runAt: give one.', {
    fields: ['delayMs', 'runAt'],
  });
}
