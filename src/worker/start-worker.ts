import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { catchStrays } from '../loop/user-code/strays.ts';
import { Claude } from '../model/claude.ts';
import { Notices } from '../store/redis/notices.ts';
import { Store } from '../store/store.ts';
import { AgentWorker } from './agent-worker.ts';
import { Holds } from './asking/holds.ts';
import { Pacer } from './asking/pacing.ts';
import { Warmer } from './asking/warmer.ts';
import { Chores } from './chores/chores.ts';
import { Heartbeat } from './chores/heartbeat.ts';
import { Meter } from './chores/meter.ts';
import { awaitUpgrade, isUpToDate, WAITING_FOR_OLDER_WORKERS } from './chores/upgrade.ts';
import { readWorkerOptions, type WorkerOptions } from './options.ts';
import type { Shared } from './shared.ts';
import { Interrupts } from './step/interrupts.ts';
import { Memory } from './step/memory.ts';
import { ToolGates } from './step/tool-gates.ts';

export interface Worker {
  readonly id: string;
  /**
   * Stops taking steps, and gives those under way `graceMs` (default 10,000) to end. Then it hands back any that
   * is asking the model or reading. A write is always left to finish.
   */
  close(options?: { graceMs?: number }): Promise<void>;
}

const SILENCE_MS = 3000;

export async function startWorker(options: WorkerOptions): Promise<Worker> {
  const settings = readWorkerOptions(options);
  catchStrays(settings.namespace, settings.logger);
  const claude = new Claude(settings);
  const store = await Store.open(settings, 'worker').catch(async (error) => {
    await claude.close();
    throw error;
  });
  const id = randomBytes(4).toString('hex');
  const notices = new Notices(store);
  const shared: Shared = {
    id,
    settings,
    store,
    notices,
    model: claude,
    holds: new Holds(store, settings.retryMs),
    memory: new Memory(store),
    meter: new Meter(store),
    pacer: new Pacer(store),
    warmer: new Warmer(),
    gates: new ToolGates(store, settings.lockMs),
    interrupts: new Interrupts(store, notices),
    hasSuspect: false,
    writing: new Set(),
  };

  const closed = new AbortController();
  const chores = new Chores();
  let isWaiting = true;
  let starting: Promise<unknown> | undefined;
  const heartbeat = new Heartbeat(shared, () =>
    agents.map((agent) =>
      isWaiting ? { ...agent.describe(), held: WAITING_FOR_OLDER_WORKERS, schedules: undefined } : agent.describe(),
    ),
  );
  const agents: AgentWorker[] = settings.agents.map((agent) => new AgentWorker(agent, shared, () => heartbeat.beat()));

  const begin = async (): Promise<void> => {
    isWaiting = false;
    // The prompts must be stored before any run can freeze one.
    await heartbeat.start();
    await chores.start(shared, agents);
    settings.logger.info({ worker: id, agents: settings.agents.map(({ name }) => name) }, 'Worker started');
  };

  const stop = async (graceMs: number): Promise<void> => {
    closed.abort();
    if (starting) await unlessRedisIsGone(starting, shared, 0);
    const drained = Promise.all([chores.stop(), ...agents.map((agent) => agent.close(graceMs))])
      .then(() => shared.meter.flush())
      .then(() => heartbeat.stop());
    await Promise.all([chores.intake?.close(), unlessRedisIsGone(drained, shared, graceMs)]);
    await chores.webhooks?.close();
    for (const part of [heartbeat, ...agents]) part.abandon();
    notices.close();
    await Promise.all([store.close(), claude.close()]);
    settings.logger.info({ worker: id }, 'Worker stopped');
  };
  let closing: Promise<void> | undefined;
  const close: Worker['close'] = ({ graceMs = 10_000 } = {}) => (closing ??= stop(graceMs));

  try {
    if (await isUpToDate(store)) await begin();
    else {
      await heartbeat.start();
      settings.logger.warn({ worker: id }, WAITING_FOR_OLDER_WORKERS);
      starting = awaitUpgrade(store, closed.signal)
        .then(begin)
        .catch((error: Error) => {
          if (closed.signal.aborted) return;
          settings.logger.error({ worker: id }, `The worker could not start. ${error.message}`);
          void close({ graceMs: 0 });
        });
    }
    return { id, close };
  } catch (error) {
    await close({ graceMs: 0 });
    throw error;
  }
}

/** Nothing can be handed back to a Redis that is down, silent or refusing. Those steps move on when their locks expire. */
async function unlessRedisIsGone(work: Promise<unknown>, { store, writing }: Shared, graceMs: number): Promise<void> {
  const done = work.then(() => true);
  const graceEnd = Date.now() + graceMs;
  let deadline = Date.now() + Math.max(graceMs, SILENCE_MS);
  const extend = (): void => {
    deadline = Math.max(deadline, Date.now() + SILENCE_MS);
  };
  while (!(await Promise.race([done, sleep(100, false)]))) {
    if (writing.size > 0) extend();
    if (Date.now() > deadline) return;
    if (!store.outage.isOn || Date.now() < graceEnd) store.redis.ping().then(extend, () => {});
  }
}
