import { stallCheckMs } from '../../store/bullmq/queue-worker.ts';
import { nudgeQueues } from '../../store/bullmq/steps-queues.ts';
import { raiseFormat } from '../../store/fleet/format.ts';
import { adoptGroupLimits, balanceGroups } from '../../store/limits/groups.ts';
import type { AgentWorker } from '../agent-worker.ts';
import { Stewards } from '../backlogs/steward.ts';
import type { Shared } from '../shared.ts';
import { type Chore, every } from './every.ts';
import { Intake } from './intake.ts';
import { keepSchedules } from './schedules.ts';
import { startSweeper } from './sweeper.ts';
import { Webhooks } from './webhooks.ts';

const TIDY_MS = 60_000;

/** All that a worker does beside its steps. Any of it can be stopped, however far its start has come. */
export class Chores {
  intake?: Intake;
  webhooks?: Webhooks;
  readonly #timed: (Chore | undefined)[] = [];
  #stewards?: Stewards;

  /** Starts the agents too, since some chores must come before their first step. */
  async start(shared: Shared, agents: AgentWorker[]): Promise<void> {
    const { store, notices, settings } = shared;
    // Redis may have come back empty, and an older worker must still be refused.
    store.redis.on('ready', () => raiseFormat(store).catch(() => {}));
    // Before any run can begin here, or it could pass its group's limit.
    await adoptGroupLimits(store);
    await balanceGroups(store);
    this.#timed.push(await keepSchedules(shared));
    // Before any run can end here, or its webhook would not be recorded.
    if (settings.webhook) this.webhooks = new Webhooks(store, settings.webhook, settings.lockMs);
    await this.webhooks?.start(notices);

    for (const agent of agents) agent.start();
    this.intake = new Intake(store, settings.lockMs);
    this.#timed.push(
      startRescuer(shared, agents),
      startSweeper(shared),
      every(TIDY_MS, settings.logger, async () => shared.memory.tidy()),
    );
    this.#stewards = new Stewards(shared);
  }

  /** Stops those that bring new work. The intake and the webhooks are closed apart, as each has a time limit. */
  async stop(): Promise<void> {
    for (const chore of this.#timed) chore?.stop();
    await this.#stewards?.stop();
  }
}

/**
 * Moves on the jobs that a dead worker had taken, or had been woken for. BullMQ would poll each queue by itself; one
 * look at them all keeps an idle worker idle, however many agents it has.
 */
function startRescuer({ store, settings: { lockMs, logger } }: Shared, agents: AgentWorker[]): Chore {
  const names = agents.map(({ name }) => name);
  return every(stallCheckMs(lockMs), logger, async () => {
    const busy = await nudgeQueues(store, { agents: names });
    await Promise.all(agents.filter(({ name }) => busy.includes(name)).map((agent) => agent.checkStalls()));
  });
}
