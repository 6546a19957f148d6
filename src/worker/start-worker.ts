import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Claude } from '../model/claude.ts';
import { adoptGroupLimits, feedGroups } from '../store/groups.ts';
import { Notices } from '../store/notices.ts';
import { Store } from '../store/store.ts';
import { AgentWorker } from './agent-worker.ts';
import { withHolds } from './asking/holds.ts';
import { Pacer } from './asking/pacing.ts';
import { Warmer } from './asking/warmer.ts';
import { Stewards } from './backlogs/steward.ts';
import { Heartbeat } from './heartbeat.ts';
import { startIntake } from './intake.ts';
import { Interrupts } from './interrupts.ts';
import { Memory } from './memory.ts';
import { Meter } from './meter.ts';
import { readWorkerOptions, type WorkerOptions } from './options.ts';
import { startRescuer } from './rescuer.ts';
import { keepSchedules } from './schedules.ts';
import type { Shared } from './shared.ts';
import { startSweeper } from './sweeper.ts';
import { ToolGates } from './tool-gates.ts';
import { Webhooks } from './webhooks.ts';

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
  const claude = new Claude(settings);
  const store = await Store.open(settings, 'worker');
  const id = randomBytes(4).toString('hex');
  const notices = new Notices(store);
  const shared: Shared = {
    id,
    settings,
    store,
    model: withHolds(claude, store),
    memory: new Memory(store),
    meter: new Meter(store),
    pacer: new Pacer(store),
    warmer: new Warmer(),
    gates: new ToolGates(store, settings.lockMs),
    interrupts: new Interrupts(store, notices),
    hasSuspect: false,
    writing: new Set(),
  };

  const heartbeat = new Heartbeat(shared, () => agents.map((agent) => agent.describe()));
  const agents: AgentWorker[] = settings.agents.map((agent) => new AgentWorker(agent, shared, () => heartbeat.beat()));
  // The prompts must be stored before any run can freeze one.
  await heartbeat.start();
  // Before any run can begin here, or it could pass its group's limit.
  await adoptGroupLimits(store);
  await feedGroups(store);
  const schedules = await keepSchedules(shared);
  // Before any run can end here, or its webhook would not be recorded.
  const webhooks = settings.webhook && new Webhooks(store, settings.webhook, settings.lockMs);
  await webhooks?.start(notices);
  for (const agent of agents) agent.start();
  const intake = startIntake(store, settings.lockMs);
  const rescuer = startRescuer(shared, agents);
  const sweeper = startSweeper(shared);
  const stewards = new Stewards({ ...shared, batches: claude.batches }, notices);
  settings.logger.info({ worker: id, agents: settings.agents.map(({ name }) => name) }, 'Worker started');

  const close = async (graceMs: number): Promise<void> => {
    rescuer.stop();
    sweeper.stop();
    schedules?.stop();
    const drained = Promise.all([stewards.stop(), ...agents.map((agent) => agent.close(graceMs))])
      .then(() => shared.meter.flush())
      .then(() => heartbeat.stop());
    await Promise.all([intake.close(), unlessRedisIsGone(drained, shared, graceMs)]);
    await webhooks?.close();
    for (const part of [heartbeat, ...agents]) part.abandon();
    notices.close();
    await Promise.all([store.close(), claude.close()]);
    settings.logger.info({ worker: id }, 'Worker stopped');
  };
  let closing: Promise<void> | undefined;
  return { id, close: ({ graceMs = 10_000 } = {}) => (closing ??= close(graceMs)) };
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
