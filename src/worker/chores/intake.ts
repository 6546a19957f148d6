import { setTimeout as sleep } from 'node:timers/promises';
import { fingerprint } from '../../base/json.ts';
import { enqueuePayload, refuseUnread } from '../../client/payloads.ts';
import { runIdSchema } from '../../run/names.ts';
import {
  type ActiveGoal,
  excuseGoals,
  holdIntake,
  type IntakeLease,
  readPayload,
  takeActiveGoals,
} from '../../store/bullmq/goals-queue.ts';
import { GoalsWorker } from '../../store/bullmq/goals-worker.ts';
import { tickOf } from '../../store/bullmq/schedules.ts';
import { RedisFault } from '../../store/redis/faults.ts';
import { rejectGoal } from '../../store/runs/rejected-goals.ts';
import type { Store } from '../../store/store.ts';
import { every } from './every.ts';
import { judgeTick } from './schedules.ts';

const LEASE_MS = 3000;
const BUSY_MS = 250;
const RETRY_MS = 1000;
const CLOSE_MS = 2000;

/** Turns each job of the goals queue into a run or a dead letter. The store must be a worker's, which waits for Redis. */
export class Intake {
  readonly #store: Store;
  readonly #worker: GoalsWorker;
  readonly #lease: IntakeLease;
  #isClosing = false;
  /** The goals in hand. It never rejects. */
  #batch?: Promise<unknown>;

  constructor(store: Store, lockMs = 15_000) {
    this.#store = store;
    this.#lease = { intake: crypto.randomUUID(), forMs: Math.min(lockMs, LEASE_MS), forSuspectMs: lockMs };
    this.#worker = new GoalsWorker(store);
    this.#worker.on('error', this.#warn);
    void this.#work();
  }

  async close(): Promise<void> {
    this.#isClosing = true;
    const leave = async (): Promise<void> => {
      await this.#batch;
      await Promise.all([holdIntake(this.#store, { intake: this.#lease.intake }), this.#worker.close(true)]);
    };
    // A goal that waits for Redis is left in the queue, for the next process.
    await Promise.race([leave().catch(() => {}), sleep(CLOSE_MS, undefined, { ref: false })]);
    this.#worker.abandon();
  }

  async #work(): Promise<void> {
    while (!this.#isClosing && this.#store.isOpen) {
      try {
        const batch = this.#takeBatch();
        this.#batch = batch.catch(() => {});
        const outcome = await batch;
        if (outcome === 'none') await this.#worker.activate();
        if (outcome === 'busy') await sleep(BUSY_MS, undefined, { ref: false });
      } catch (error) {
        this.#warn(error as Error);
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
  }

  /** A job that meets a fault stays active, ahead of all that were sent after it. */
  async #takeBatch(): Promise<'taken' | 'none' | 'busy'> {
    const store = this.#store;
    const goals = await takeActiveGoals(store, this.#lease);
    if (goals === 'busy') return goals;
    if (goals.length === 0) return 'none';

    const renewal = every(this.#lease.forMs / 3, store.logger, () => holdIntake(store, this.#lease));
    try {
      const since = store.connection;
      const outcomes = await Promise.allSettled(goals.map((goal) => this.#takeIn(goal)));
      const faults = outcomes.map((outcome) => (outcome.status === 'rejected' ? outcome.reason : undefined));
      // Any other error counts against its goal as a death would, so that it cannot hold the queue up for ever.
      const excused = goals.filter((_, index) => !faults[index] || faults[index] instanceof RedisFault);
      await Promise.all([excuseGoals(store, { jobIds: excused.map(({ id }) => id) }), store.replicated(since)]);
      await Promise.all(
        outcomes.map((outcome, index) => {
          if (outcome.status === 'rejected') return undefined;
          const { id } = goals[index] as ActiveGoal;
          return outcome.value === 'later' ? this.#worker.putOff(id, RETRY_MS) : this.#worker.finish(id);
        }),
      );
      const fault = faults.find(Boolean);
      if (fault) throw fault;
      return 'taken';
    } finally {
      renewal.stop();
    }
  }

  /**
   * Both ids come from the job, so a job that is delivered twice gives one run, or one dead letter. An ordinary goal is
   * enqueued before anything is awaited, which keeps those of a batch in order.
   */
  async #takeIn(goal: ActiveGoal): Promise<'done' | 'later'> {
    const store = this.#store;
    const digest = fingerprint([goal.id, goal.timestamp]).slice(0, 22);
    const tick = tickOf(goal.id);
    const name = tick ? `${tick.schedule}.${tick.atMs}` : `job-${goal.id}-${goal.timestamp}`;
    const runId = runIdSchema.safeParse(name).data ?? `job-${digest}`;

    const unread = refuseUnread(goal, runId);
    if (goal.repeats && !unread) await this.#worker.scheduleNext(goal.id);
    const verdict = tick && !unread ? await judgeTick(store, tick, runId) : 'run';
    if (verdict !== 'run') return verdict === 'skip' ? 'done' : 'later';

    const data = goal.payload ?? (await readPayload(store, goal));
    if (data === null) return 'done';
    // A dead letter makes no preview of bytes, so it does not parse what was refused unread.
    const payload = unread ? Buffer.from(data) : data.toString();
    const refusal = unread ?? (await enqueuePayload(store, payload as string, runId));
    if (!refusal) return 'done';
    const deadLetter = `goal_${digest}`;
    await rejectGoal(store, { ...refusal, id: deadLetter, payload });
    store.logger.warn({ deadLetter, agent: refusal.agent, reason: refusal.reason }, 'Rejected a goal');
    return 'done';
  }

  readonly #warn = (error: Error): void => {
    if (!this.#isClosing) this.#store.outage.report(error, { queue: this.#store.goalsQueue().name });
  };
}
