import { stallCheckMs } from '../../store/bullmq/queue-worker.ts';
import { nudgeQueues } from '../../store/bullmq/steps-queues.ts';
import type { AgentWorker } from '../agent-worker.ts';
import type { Shared } from '../shared.ts';
import { type Chore, every } from './every.ts';

/**
 * Moves on the jobs that a dead worker had taken, or had been woken for. BullMQ would poll each queue by itself; one
 * look at them all keeps an idle worker idle, however many agents it has.
 */
export function startRescuer({ store, settings: { lockMs, logger } }: Shared, agents: AgentWorker[]): Chore {
  const names = agents.map(({ name }) => name);
  return every(stallCheckMs(lockMs), logger, async () => {
    const busy = await nudgeQueues(store, { agents: names });
    await Promise.all(agents.filter(({ name }) => busy.includes(name)).map((agent) => agent.checkStalls()));
  });
}
