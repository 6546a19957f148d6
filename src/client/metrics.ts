import { type QueueReading, readQueues } from '../store/bullmq/steps-queues.ts';
import { type CounterName, type Reading, readCounters } from '../store/fleet/meters.ts';
import type { Store } from '../store/store.ts';
import { type FleetStatus, readStatus } from './status.ts';

export interface FleetMetrics {
  /** Totals since the namespace began. */
  counters: Record<CounterName, Reading[]>;
  queues: QueueReading[];
  status: FleetStatus;
}

/** Its cost grows with the agents and their tools, never with the runs. */
export async function readMetrics(store: Store): Promise<FleetMetrics> {
  const [counters, status] = await Promise.all([readCounters(store), readStatus(store)]);
  const agents = status.agents.map(({ agent }) => agent);
  return { counters, queues: await readQueues(store, { agents }), status };
}
