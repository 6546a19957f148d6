import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent } from '../../agent/agent.ts';
import { type BacklogRecord, backlogsWithWork, readBacklog, restIfIdle } from '../../store/backlogs/record.ts';
import { holdLease, slotsByAgent } from '../../store/fleet/workers.ts';
import { type Chore, every } from '../chores/every.ts';
import type { Shared } from '../shared.ts';
import { Batcher } from './batcher.ts';
import { mindDeadline } from './deadline.ts';
import { feed } from './feeder.ts';

const QUICKEST_MS = 20;
const SLOWEST_MS = 500;

/**
 * Each backlog that has work has one worker as its steward, which starts its rows and sees to its batches. The
 * lease only saves effort: two stewards of one backlog would do no harm.
 */
export class Stewards {
  readonly #shared: Shared;
  readonly #managing = new Map<string, Promise<void>>();
  readonly #stopped = new AbortController();
  readonly #chore: Chore;
  readonly #leaseMs: number;

  constructor(shared: Shared) {
    this.#shared = shared;
    this.#leaseMs = Math.min(shared.settings.lockMs, 6000);
    this.#chore = every(this.#leaseMs / 3, shared.settings.logger, () => this.#look());
    shared.notices.listen('tended', () => void this.#look().catch(() => {}));
  }

  /** Takes up any backlog that has no steward, and renews the leases of those that it has. */
  async #look(): Promise<void> {
    const { store, settings } = this.#shared;
    for (const name of await backlogsWithWork(store)) {
      if (settings.backlogs !== 'all' && !settings.backlogs.includes(name)) continue;
      const backlog = await readBacklog(store, name);
      const agent = settings.agents.find((served) => served.name === backlog?.recipe.agent);
      if (!agent || this.#stopped.signal.aborted || !(await this.#lease(name, this.#leaseMs))) continue;
      if (this.#managing.has(name)) continue;
      const managed = this.#manage(name, agent).finally(() => this.#managing.delete(name));
      this.#managing.set(name, managed);
    }
  }

  async stop(): Promise<void> {
    this.#chore.stop();
    this.#stopped.abort();
    await Promise.all(this.#managing.values());
  }

  async #manage(name: string, agent: Agent): Promise<void> {
    const { store, settings, model } = this.#shared;
    const { signal } = this.#stopped;
    const batcher = new Batcher({ store, api: model.batches, signal, settleMs: 2 * settings.lockMs });
    let fleet = { slots: 0, at: 0 };
    try {
      for (let gapMs = 0, before = ''; !signal.aborted; await sleep(gapMs, undefined, { signal }).catch(() => {})) {
        if (Date.now() - fleet.at > 1000) {
          if (!(await this.#lease(name, this.#leaseMs))) return;
          fleet = { slots: (await slotsByAgent(store)).get(agent.name) ?? 0, at: Date.now() };
        }
        const backlog = await readBacklog(store, name);
        const isOn = backlog?.state === 'running' || backlog?.state === 'sampling';
        const progressed = isOn && (await feed(store, backlog, fleet.slots));
        if (isOn) await mindDeadline(store, backlog, fleet.slots);
        if (backlog) await batcher.advance(backlog, adapt(agent, backlog), !progressed && isQuiet(backlog));
        if (!progressed && (await restIfIdle(store, { name }))) return;

        const seen = JSON.stringify(backlog?.counts);
        gapMs = progressed || seen !== before ? QUICKEST_MS : Math.min(gapMs * 1.5 + 1, SLOWEST_MS);
        before = seen;
      }
    } catch (error) {
      if (!signal.aborted) settings.logger.warn({ backlog: name }, (error as Error).message);
    } finally {
      await this.#lease(name).catch(() => {});
    }
  }

  /** Takes or renews a backlog's lease. With no time, gives it up. */
  #lease(name: string, forMs?: number): Promise<boolean> {
    return holdLease(this.#shared.store, { chore: `steward:${name}`, workerId: this.#shared.id, forMs });
  }
}

function isQuiet({ counts }: BacklogRecord): boolean {
  return counts.every(({ status, count }) => count === 0 || (status !== 'queued' && status !== 'running'));
}

/** The agent, with the model and effort that a backlog has chosen. Its own price and effort are for its own model. */
export function adapt(agent: Agent, { model = agent.model, effort }: Pick<BacklogRecord, 'model' | 'effort'>): Agent {
  if (model !== agent.model) return { ...agent, model, effort, price: undefined };
  return effort ? { ...agent, effort } : agent;
}
