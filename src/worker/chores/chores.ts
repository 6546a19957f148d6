import type { Batches } from '../../model/batches.ts';
import { raiseFormat } from '../../store/fleet/format.ts';
import { adoptGroupLimits, balanceGroups } from '../../store/limits/groups.ts';
import type { Notices } from '../../store/redis/notices.ts';
import type { AgentWorker } from '../agent-worker.ts';
import { Stewards } from '../backlogs/steward.ts';
import type { Shared } from '../shared.ts';
import { type Chore, every } from './every.ts';
import { type Intake, startIntake } from './intake.ts';
import { startRescuer } from './rescuer.ts';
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
  async start(shared: Shared, agents: AgentWorker[], notices: Notices, batches: Batches | undefined): Promise<void> {
    const { store, settings } = shared;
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
    this.intake = startIntake(store, settings.lockMs);
    this.#timed.push(
      startRescuer(shared, agents),
      startSweeper(shared),
      every(TIDY_MS, settings.logger, async () => shared.memory.tidy()),
    );
    this.#stewards = new Stewards({ ...shared, batches }, notices);
  }

  /** Stops those that bring new work. The intake and the webhooks are closed apart, as each has a time limit. */
  async stop(): Promise<void> {
    for (const chore of this.#timed) chore?.stop();
    await this.#stewards?.stop();
  }
}
