import { setMaxListeners } from 'node:events';
import type { Agent } from '../agent/agent.ts';
import { QueueWorker, stallCheckMs } from '../store/bullmq/queue-worker.ts';
import { type StepJob, stepsQueueName } from '../store/bullmq/queues.ts';
import { scheduleId } from '../store/bullmq/schedules.ts';
import type { ServedAgent } from '../store/fleet/workers.ts';
import { AccountHold } from './asking/account-hold.ts';
import type { Shared } from './shared.ts';
import { type JobSummary, processJob } from './step/process-job.ts';

const JOBS_KEPT_FOR_THE_BOARD = 50;

/** Takes one agent's jobs. Each agent has slots of its own, so that none starves another. */
export class AgentWorker {
  readonly #agent: Agent;
  readonly #shared: Shared;
  readonly #worker: QueueWorker<StepJob, JobSummary>;
  readonly #hold: AccountHold;
  readonly #running = new Map<AbortController, string | undefined>();
  #closing = false;

  constructor(agent: Agent, shared: Shared, onChange: () => void) {
    const { store, settings } = shared;
    this.#agent = agent;
    this.#shared = shared;
    this.#worker = new QueueWorker(
      stepsQueueName(store.namespace, agent.name),
      async (job, token) => {
        const controller = new AbortController();
        setMaxListeners(0, controller.signal); // one for each read that runs at once
        if (this.#closing) controller.abort();
        this.#running.set(controller, job.id);
        try {
          const taken = { job, token: token as string, agent, controller, hold: this.#hold, closing };
          return await processJob(taken, shared);
        } finally {
          this.#running.delete(controller);
        }
      },
      {
        store,
        autorun: false,
        concurrency: settings.concurrency,
        lockDuration: settings.lockMs,
        // The rescuer does the polling.
        skipStalledCheck: true,
        stalledInterval: stallCheckMs(settings.lockMs),
        // How long an idle worker waits for a job, and so how long it takes to notice a silent connection.
        drainDelay: Math.min(Math.max(settings.lockMs / 1000, 5), 20),
        // The claim counts crashes. BullMQ would fail the job without telling the run.
        maxStalledCount: 1e9,
        // Without a limiter, `rateLimit` does nothing.
        limiter: { max: 1e9, duration: 1000 },
        removeOnComplete: { count: JOBS_KEPT_FOR_THE_BOARD },
        // A failed job would look to the sweeper like one that is still to come.
        removeOnFail: { count: 0 },
      },
    );
    const closing = new Promise<void>((resolve) => this.#worker.once('closing', () => resolve()));
    this.#hold = new AccountHold(agent, this.#worker, shared, onChange);
    this.#worker.on('error', (error) => this.#warn(error));
    this.#worker.on('failed', (_job, error) => this.#warn(error));
    // Another worker will ask the model again, so this one stops paying for an answer.
    this.#worker.on('lockRenewalFailed', (jobIds) => {
      for (const [controller, jobId] of this.#running) if (jobIds.includes(jobId as string)) controller.abort();
    });
  }

  start(): void {
    this.#worker.run().catch((error) => this.#warn(error));
  }

  get name(): string {
    return this.#agent.name;
  }

  async checkStalls(): Promise<void> {
    await this.#worker.rescueStalled().catch((error) => this.#warn(error));
  }

  describe(): ServedAgent {
    const { name, model, tools, groupConcurrency, schedules = [] } = this.#agent;
    const { concurrency } = this.#shared.settings;
    return {
      name,
      model,
      tools: tools.map((tool) => tool.name),
      concurrency,
      active: this.#running.size,
      held: this.#hold.cause ?? this.#shared.store.durability?.holdUp,
      groupConcurrency,
      schedules: this.#shared.settings.schedules ? schedules.map((schedule) => scheduleId(name, schedule)) : undefined,
    };
  }

  async close(graceMs: number): Promise<void> {
    this.#closing = true;
    this.#hold.stop();
    const grace = setTimeout(() => {
      for (const controller of this.#running.keys()) controller.abort();
    }, graceMs);
    await this.#worker.close();
    clearTimeout(grace);
  }

  /** For when `close` cannot end, because Redis is gone. */
  abandon(): void {
    this.#worker.abandon();
  }

  #warn(error: Error): void {
    this.#shared.store.outage.report(error, { agent: this.#agent.name });
  }
}
