import { setTimeout as sleep } from 'node:timers/promises';
import type { Job, JobJson } from 'bullmq';
import { enqueuePayload } from '../client/payloads.ts';
import { fingerprint } from '../run/json.ts';
import { loadBullmq } from '../run/libraries.cjs';
import { runIdSchema } from '../run/names.ts';
import { RedisFull } from '../store/faults.ts';
import { rejectGoal } from '../store/letters.ts';
import { tickOf } from '../store/schedules.ts';
import type { Store } from '../store/store.ts';
import { QueueWorker, stallCheckMs } from './queue-worker.ts';
import { judgeTick } from './schedules.ts';

const { DelayedError } = loadBullmq();

export interface Intake {
  close(): Promise<void>;
}

/** `payload` is the job's data as the producer wrote it. */
type GoalJob = Job & { payload: string };

const AT_ONCE = 16;
const RETRY_MS = 1000;
const CLOSE_MS = 2000;

/** Turns each job of the goals queue into a run or a dead letter. The store must be a worker's, which waits for Redis. */
export function startIntake(store: Store, lockMs = 15_000): Intake {
  const warn = (error: Error): void => store.outage.report(error, { queue: store.goalsQueueName });
  const worker = new GoalsWorker(
    store.goalsQueueName,
    async (job, token) => {
      try {
        if (await takeIn(store, job as GoalJob)) return;
      } catch (error) {
        // The goal is not at fault, so its job must not fail. One that cannot be moved comes back as stalled.
        warn(error as Error);
        // In its slot, or every goal in the queue would be tried in turn.
        if (error instanceof RedisFull) await sleep(RETRY_MS);
      }
      await job.moveToDelayed(Date.now() + RETRY_MS, token).catch(() => {});
      throw new DelayedError();
    },
    {
      store,
      concurrency: AT_ONCE,
      lockDuration: lockMs,
      stalledInterval: stallCheckMs(lockMs),
      maxStalledCount: 1e9,
    },
  );
  worker.on('error', warn);

  return {
    async close(): Promise<void> {
      // A goal that waits for Redis is left in the queue, for the next process.
      await Promise.race([worker.close().catch(warn), sleep(CLOSE_MS, undefined, { ref: false })]);
      worker.abandon();
    },
  };
}

/** Both ids come from the job, so a job that is delivered twice gives one run, or one dead letter. False means later. */
async function takeIn(store: Store, { id, timestamp, payload }: GoalJob): Promise<boolean> {
  const digest = fingerprint([id, timestamp]).slice(0, 22);
  const tick = tickOf(id as string);
  const name = tick ? `${tick.schedule}.${tick.atMs}` : `job-${id}-${timestamp}`;
  const runId = runIdSchema.safeParse(name).data ?? `job-${digest}`;
  const verdict = tick ? await judgeTick(store, tick, runId) : 'run';
  if (verdict !== 'run') return verdict === 'skip';

  const refusal = await enqueuePayload(store, payload, runId);
  if (!refusal) return true;

  const deadLetter = `goal_${digest}`;
  await rejectGoal(store, { ...refusal, id: deadLetter, payload });
  store.logger.warn({ deadLetter, agent: refusal.agent, reason: refusal.reason }, 'Rejected a goal');
  return true;
}

class GoalsWorker extends QueueWorker<unknown, void> {
  protected override createJob(json: JobJson, jobId: string): GoalJob {
    // A finished job is never kept, whatever its producer asked for: it holds a context.
    const fields = { ...json, opts: { ...json.opts, removeOnComplete: true, removeOnFail: true } };
    // BullMQ would parse data of any size, and on data that is not JSON it would throw and the job would stall for ever.
    return Object.assign(super.createJob({ ...fields, data: '{}' }, jobId), { payload: json.data ?? '' });
  }
}
