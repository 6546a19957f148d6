/**
 * The goals queue, as the intake sees it. BullMQ moves jobs to its `active` list in the order in which they were sent,
 * and none ever goes back, so that list is a log. Whoever takes goals in begins at its oldest job, which keeps the order
 * even if two do so at once, or if one dies. The lease in the key `intake` only saves them from doing the work twice.
 */
import { z } from 'zod';
import { LIMITS, MOST_GOAL_JSON_BYTES } from '../../base/limits.ts';
import { table } from '../lua/call.ts';
import { count, flag, maybeText, record } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';
import { goalsQueueKey } from './queues.ts';

/** Every intake locks jobs with this one token, so that whichever is first can finish them. */
export const INTAKE_TOKEN = 'intake';
export const JOB_LOCK_MS = 60_000;

const MOST_JOBS = 200;
/** The data that an intake reads at once. A job with more than this is read alone. */
const MOST_BYTES = 2 ** 20;

export interface IntakeLease {
  intake: string;
  forMs: number;
  /** Longer, so that an intake that is only slow is not taken for one that the goal has killed. */
  forSuspectMs: number;
}

const AT_ONCE = { mostJobs: 'number', mostBytes: 'number' } as const;
// A producer in another language may have written anything here.
const timestamp = maybeText.transform((text = '') => Number.parseInt(text, 10));
const figure = z.coerce.number().optional().catch(undefined);

const active = record({
  id: z.string(),
  timestamp,
  /** How often an intake has begun on it, this time included, without being excused by `excuseGoals`. */
  tries: count,
  /** It comes from a job scheduler. */
  repeats: flag,
  bytes: count,
  /** The job's data as the producer wrote it, unless that is large. */
  payload: maybeText,
});
export type ActiveGoal = z.output<typeof active>;

const queued = record({
  name: z.string().default(''),
  bytes: count,
  payload: maybeText,
  timestamp: figure,
  delay: figure,
  priority: figure,
  processedOn: figure,
  finishedOn: figure,
});
export type QueuedGoal = z.output<typeof queued>;

const look = script('bullmq/look-ahead', { args: AT_ONCE, reply: count });
const read = script('bullmq/read-goal', {
  access: 'read',
  args: { jobId: 'text', mostBytes: 'number', orItsStart: 'flag' },
  reply: queued.optional(),
});
const take = script('bullmq/take-goals', {
  args: { ...AT_ONCE, lease: table<IntakeLease>(), token: 'text', lockMs: 'number' },
  reply: z.array(active).or(z.literal('busy')),
});

export const countUnclaimedGoals = script('bullmq/count-goals', { access: 'read', reply: count });

/** Forgets the tries of jobs that did not kill the intake, so that they are not suspected the next time. */
export const excuseGoals = script('bullmq/excuse-goals', { args: { jobIds: 'list' } });

/** Renews the intake's lease. With no `forMs` it lets that go, and wakes another intake if any job is left active. */
export const holdIntake = script('bullmq/hold-intake', { args: { intake: 'text', forMs: 'number?' } });

/**
 * How many jobs BullMQ may make active now. It sends back all the data of each, whatever its size, so a large job that is
 * next is made active here instead, and the answer is 0.
 */
export function lookAhead(store: Store): Promise<number> {
  return look(store, { mostJobs: MOST_JOBS, mostBytes: MOST_BYTES });
}

/** The oldest active jobs, in order; or `busy` while another intake has the lease. With no job, the lease is let go. */
export function takeActiveGoals(store: Store, lease: IntakeLease): Promise<ActiveGoal[] | 'busy'> {
  return take(store, { lease, mostJobs: MOST_JOBS, mostBytes: MOST_BYTES, token: INTAKE_TOKEN, lockMs: JOB_LOCK_MS });
}

/** A job's data, outside the heap; of one that is past the limit, what a dead letter keeps. Null if the job has gone. */
export async function readPayload(store: Store, { id, bytes }: ActiveGoal): Promise<Buffer | null> {
  if (bytes <= MOST_GOAL_JSON_BYTES)
    return store.send((redis) => redis.hgetBuffer(goalsQueueKey(store.namespace, id), 'data'));
  const job = await read(store, { jobId: id, mostBytes: LIMITS.storedResultBytes, orItsStart: true });
  return job?.payload ? Buffer.from(job.payload) : null;
}

/** For people to look at. Several may each be looking at hundreds of jobs, so large data is left out. */
export function readQueuedGoal(store: Store, jobId: string): Promise<QueuedGoal | undefined> {
  return read(store, { jobId, mostBytes: 256 * 1024 });
}
