import { setTimeout as sleep } from 'node:timers/promises';
import type { Worker } from 'bullmq';
import type { Agent } from '../../agent/agent.ts';
import { probeOf } from '../../model/request.ts';
import type { Shared } from '../shared.ts';

const LONGEST_PROBE_GAP_MS = 15_000;

/**
 * Stops taking an agent's steps while its account cannot call the model, and probes until it can. It holds this
 * worker alone, because another may have a better key.
 */
export class AccountHold {
  cause?: string;
  readonly #agent: Agent;
  readonly #worker: Pick<Worker, 'pause' | 'resume'>;
  readonly #shared: Shared;
  readonly #onChange: () => void;
  readonly #stopped = new AbortController();

  constructor(agent: Agent, worker: Pick<Worker, 'pause' | 'resume'>, shared: Shared, onChange: () => void) {
    this.#agent = agent;
    this.#worker = worker;
    this.#shared = shared;
    this.#onChange = onChange;
  }

  async begin(model: string, message: string): Promise<void> {
    if (this.cause) return;
    this.cause = `The Claude API refuses this worker's requests for ${model}: ${message}`;
    const { logger } = this.#shared.settings;
    logger.error({ agent: this.#agent.name }, `${this.cause} Its runs wait until that is put right.`);
    this.#onChange();
    await this.#worker.pause(true);
    void this.#probe(model);
  }

  stop(): void {
    this.#stopped.abort();
  }

  async #probe(model: string): Promise<void> {
    const { signal } = this.#stopped;
    const question = probeOf(model);
    for (let gapMs = 500; ; gapMs = Math.min(gapMs * 2, LONGEST_PROBE_GAP_MS)) {
      await sleep(gapMs, undefined, { signal }).catch(() => {});
      const answer = await this.#shared.model.ask(question, signal);
      if (signal.aborted) return;
      if (answer.kind !== 'account_fault') break;
    }
    this.cause = undefined;
    this.#shared.settings.logger.info({ agent: this.#agent.name }, 'The Claude API accepts requests again');
    this.#onChange();
    await this.#worker.resume();
  }
}
