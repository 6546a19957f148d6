import { dollars } from '../base/figures.ts';
import { STATUSES, type Status } from '../run/run.ts';
import { countUnclaimedGoals } from '../store/bullmq/goals-queue.ts';
import { type InstalledSchedule, listSchedules } from '../store/bullmq/schedules.ts';
import { type Hold, takeCensus } from '../store/fleet/census.ts';
import { liveWorkers, lowestDailyUsd, type WorkerInfo } from '../store/fleet/workers.ts';
import { dailyCap, readSpending, type Spending } from '../store/limits/caps.ts';
import { FORMAT } from '../store/redis/requirements.ts';
import { groupDeadLetters } from '../store/runs/dead-letters.ts';
import type { Store } from '../store/store.ts';

export interface FleetStatus {
  namespace: string;
  /** Every agent that has runs or a worker, by name. */
  agents: AgentStatus[];
  workers: WorkerInfo[];
  /** Models that no worker calls for now, after a rate limit or in an outage. */
  holds: Hold[];
  /** Soonest first. */
  schedules: Omit<InstalledSchedule, 'hasJob'>[];
  /** Jobs in the goals queue that are due and are not runs yet. Any worker or server takes them in. */
  unclaimedGoals: number;
  /** In all, which includes rejected goals that name none of `agents`. */
  deadLetters: number;
  /** The cap on this UTC day's spending, and what has been spent under it. Null if no live worker has one. */
  dailyCap: (Spending & { maxUsd: number }) | null;
}

export interface AgentStatus {
  agent: string;
  runs: Record<Status, number>;
  /** The waiting runs, by reason. */
  waiting: Record<string, number>;
  deadLetters: number;
  /** The live workers that serve it. */
  workers: number;
  paused: boolean;
  /** Why its work waits: the account, a rate limit, an outage, an upgrade, or a Redis that confirms no writes. */
  held: string | null;
}

export async function readStatus(store: Store): Promise<FleetStatus> {
  const [{ counts, paused, holds }, workers, groups, unclaimedGoals, today, installed] = await Promise.all([
    takeCensus(store),
    liveWorkers(store),
    groupDeadLetters(store),
    countUnclaimedGoals(store),
    readSpending(store, dailyCap()),
    listSchedules(store),
  ]);
  const served = workers.flatMap((worker) => worker.agents);
  const servedByOlder = workers.filter(isOlderWorker).flatMap((worker) => worker.agents);
  const pausedByName = [...paused].filter(([agent, flag]) => flag && agent !== '*').map(([agent]) => agent);
  const names = new Set([...counts.map(({ agent }) => agent), ...served.map(({ name }) => name), ...pausedByName]);

  const agents = [...names].sort().map((agent): AgentStatus => {
    const own = counts.filter((row) => row.agent === agent);
    const servers = served.filter(({ name }) => name === agent);
    // During an upgrade the newer workers wait, but the agent is not held while an older one still takes its steps.
    const older = servedByOlder.filter(({ name }) => name === agent);
    const stepping = older.length > 0 ? older : servers;
    const hold = holds.find(({ model }) => stepping.some((server) => server.model === model));
    const runs = STATUSES.map((status) => [status, sum(own.filter((row) => row.status === status))]);
    return {
      agent,
      runs: Object.fromEntries(runs),
      waiting: Object.fromEntries(own.filter((row) => row.status === 'waiting').map((row) => [row.reason, row.count])),
      deadLetters: sum(groups.filter((group) => group.agent === agent)),
      workers: servers.length,
      paused: paused.get(agent) ?? paused.get('*') ?? false,
      held: stepping.find(({ held }) => held)?.held ?? (hold ? `${hold.cause} Held until ${hold.until}.` : null),
    };
  });
  const maxUsd = lowestDailyUsd(workers);
  const schedules = installed.map(({ hasJob: _hasJob, ...schedule }) => schedule);
  return {
    namespace: store.namespace,
    agents,
    workers,
    holds,
    schedules,
    unclaimedGoals,
    deadLetters: sum(groups),
    dailyCap: maxUsd === undefined ? null : { maxUsd, ...today },
  };
}

/** Whether the worker writes an older storage format than this version does. */
export function isOlderWorker({ format = 1 }: WorkerInfo): boolean {
  return format < FORMAT;
}

export function describeDailyCap({ maxUsd, spentUsd, lostUsd }: NonNullable<FleetStatus['dailyCap']>): string {
  const lost = lostUsd > 0 ? ` and ${dollars(lostUsd)} lost` : '';
  return `Today (UTC): ${dollars(spentUsd)} spent${lost} of the daily cap of ${dollars(maxUsd)}.`;
}

function sum(rows: { count: number }[]): number {
  return rows.reduce((total, { count }) => total + count, 0);
}
