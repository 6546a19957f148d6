/** Of the live workers that serve an agent, the one that started last says what its schedules are. */

import {
  installSchedule,
  listSchedules,
  removeSchedule,
  scheduleId,
  type Tick,
  takeTick,
} from '../../store/bullmq/schedules.ts';
import { liveWorkers, type WorkerInfo } from '../../store/fleet/workers.ts';
import type { Store } from '../../store/store.ts';
import type { Shared } from '../shared.ts';
import { type Chore, every } from './every.ts';

const TICK_KEPT_MS = 7 * 24 * 3_600_000;

/** Keeps the job schedulers of this worker's agents as their definitions have them. */
export async function keepSchedules(shared: Shared): Promise<Chore | undefined> {
  const { schedules, lockMs, logger } = shared.settings;
  if (!schedules) return undefined;
  // A full Redis must not keep a worker from starting.
  await reconcile(shared).catch((error: Error) => logger.warn({}, error.message));
  return every(Math.min(lockMs / 3, 5000), logger, () => reconcile(shared));
}

async function reconcile({ id: workerId, store, settings }: Shared): Promise<void> {
  const [workers, installed] = await Promise.all([liveWorkers(store), listSchedules(store)]);
  for (const { name, schedules = [] } of settings.agents) {
    const own = installed.filter(({ agent }) => agent === name);
    if (schedules.length + own.length === 0 || keeperOf(name, workers)?.workerId !== workerId) continue;
    const missing = new Map(schedules.map((schedule) => [scheduleId(name, schedule), schedule]));
    for (const { id, hasJob } of own) {
      if (!missing.has(id)) await removeSchedule(store, id);
      // Installing it again would drop a tick that is due.
      else if (hasJob) missing.delete(id);
    }
    for (const schedule of missing.values()) await installSchedule(store, name, schedule);
  }
}

function keeperOf(agent: string, oldestFirst: WorkerInfo[]): { workerId: string; schedules: string[] } | undefined {
  return oldestFirst
    .flatMap(({ id, agents }) =>
      agents.flatMap(({ name, schedules }) => (name === agent && schedules ? { workerId: id, schedules } : [])),
    )
    .at(-1);
}

/** Whether a tick becomes the run `runId` now, later or never. */
export async function judgeTick(store: Store, tick: Tick, runId: string): Promise<'run' | 'hold' | 'skip'> {
  const keeper = keeperOf(tick.agent, await liveWorkers(store));
  if (!keeper) {
    // The agent is down, or gone for good. This tick stands for all that it misses, and a worker installs the rest.
    await removeSchedule(store, tick.schedule);
    return Date.now() - tick.atMs < TICK_KEPT_MS ? 'hold' : 'skip';
  }
  if (!keeper.schedules.includes(tick.schedule)) return 'skip';
  // Ticks come due by the workers' clocks, not by Redis's.
  const outcome = await takeTick(store, {
    schedule: tick.schedule,
    runId,
    dueAt: tick.atMs,
    takenAt: String(Date.now()),
  });
  if (outcome === 'piling_up')
    store.logger.warn({ agent: tick.agent, schedule: tick.schedule }, 'Skipped a tick: the last one has not begun');
  return outcome === 'taken' ? 'run' : 'skip';
}
