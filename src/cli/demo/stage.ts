import { setTimeout as sleep } from 'node:timers/promises';
import { StepherdError } from '../../base/errors.ts';
import type { BacklogOptions } from '../../client/backlogs/backlogs.ts';
import { connect } from '../../client/connect.ts';
import type { Fleet } from '../../client/fleet.ts';
import { startTemporaryRedis } from '../../local/index.ts';
import { plainEnv } from '../../local/program.ts';
import type { Backlog } from '../../run/backlog.ts';
import type { Run } from '../../run/run.ts';
import { type FakeClaude, type Script, slow, startFakeClaude, type Turn } from '../../testing/index.ts';
import { loadEnvFile } from '../env-file.ts';
import { makeLogger } from '../log.ts';
import { note, paint, print } from '../print/terminal.ts';
import { showEnd, showEvent } from './narration.ts';
import { loadPayments, type Payments } from './payments.ts';
import { WorkerProcess } from './worker-process.ts';

export interface Scene {
  title: string;
  play(stage: Stage): Promise<void>;
}

/** Far below the default, so that nobody waits long for a dead worker's step. */
export const LOCK_MS = 2000;
/** The scripted model takes its time, so that a person can follow. */
const REPLY_MS = 500;
const MOST_RUN_MS = 5 * 60_000;
const LOOK_EVERY_MS = 100;

/** What the scenes play on: a temporary Redis, two worker processes, the payments service and a model. */
export class Stage {
  readonly live: boolean;
  readonly workers: WorkerProcess[] = [];
  fleet!: Fleet;
  payments!: Payments;
  #claude?: FakeClaude;
  readonly #over = new AbortController();
  readonly #signal: AbortSignal;
  readonly #lastShown = new Map<string, number>();
  readonly #closers: (() => unknown)[] = [];

  constructor(live: boolean, stop: AbortSignal) {
    this.live = live;
    this.#signal = AbortSignal.any([stop, this.#over.signal]);
  }

  async open(): Promise<void> {
    const redis = this.#own(await startTemporaryRedis({ say: note }));
    this.fleet = this.#own(await connect({ redisUrl: redis.url, namespace: 'stepherd', logger: makeLogger('error') }));
    this.payments = this.#own(await loadPayments());
    this.#claude = this.live ? undefined : this.#own(await startFakeClaude());

    // Only what is named here reaches a worker, so that a scripted one can never meet a real run or a real key.
    const env = {
      ...plainEnv(),
      ...(this.#claude ? { ANTHROPIC_API_KEY: 'scripted', ANTHROPIC_BASE_URL: this.#claude.url } : usersApiSettings()),
      REDIS_URL: redis.url,
      PAYMENTS_URL: await this.payments.listen(),
      STEPHERD_LOCK_MS: String(LOCK_MS),
    };
    for (const name of ['worker A', 'worker B']) {
      const worker = new WorkerProcess(name, env, (error) => this.#over.abort(error));
      this.workers.push(worker);
      this.#closers.push(() => worker.kill());
    }

    this.#introduce();
    while (this.workers.some(({ id }) => !id)) await this.#lookAtWorkers();
    void this.#keepLooking();
  }

  /** Gives the refund agent a customer's ticket, and follows its run. The real model ignores the script. */
  async run(id: string, customerId: string, goal: string, script: Turn[]): Promise<Run> {
    this.#claude?.script(script.map((turn) => slow(turn, REPLY_MS)));
    await this.fleet.enqueue({ agent: 'refund', id, goal, context: { shop: 'harbour', role: 'support', customerId } });
    return this.follow(id);
  }

  /** Starts a backlog, and gives it once it has stopped. */
  async runBacklog(options: BacklogOptions, script: Script): Promise<Backlog> {
    this.#claude?.script(script);
    await this.fleet.backlogs.start(options);
    return this.fleet.backlogs.wait(options.name, { signal: this.#signal });
  }

  /** Shows what has not been shown of a run, until it ends or needs a person. */
  async follow(id: string): Promise<Run> {
    const options = { after: this.#lastShown.get(id), signal: this.#signal, timeoutMs: MOST_RUN_MS };
    for await (const event of this.fleet.watch(id, options)) {
      this.#lastShown.set(id, event.id);
      showEvent(event, this.workers, !this.live);
    }
    const run = await this.fleet.get(id);
    showEnd(run);
    return run;
  }

  async close(): Promise<void> {
    this.#over.abort();
    for (const close of this.#closers.toReversed()) await close();
  }

  #own<Part extends { close(): unknown }>(part: Part): Part {
    this.#closers.push(() => part.close());
    return part;
  }

  #introduce(): void {
    const model = this.live
      ? 'live: the Claude API, at your cost'
      : `${paint('yellow', 'scripted')}, with simulated costs; --live asks Claude instead`;
    const parts = {
      Model: model,
      Redis: 'real, and temporary',
      Workers: this.workers.map(({ name, pid }) => `${name} (pid ${pid})`).join(' and '),
      Agent: 'jobs/refund.ts, calling an example payments service over HTTP',
    };
    print(...Object.entries(parts).map(([name, part]) => `${paint('dim', name.padEnd(8))}${part}`));
  }

  /** A real fleet would wait for a bad key or an empty account to be mended. The demo reports the hold and ends. */
  async #keepLooking(): Promise<void> {
    try {
      for (;;) await this.#lookAtWorkers();
    } catch (error) {
      this.#over.abort(error);
    }
  }

  async #lookAtWorkers(): Promise<void> {
    await sleep(LOOK_EVERY_MS);
    this.#signal.throwIfAborted();
    const { workers } = await this.fleet.status();
    for (const worker of this.workers) worker.id ??= workers.find(({ pid }) => pid === worker.pid)?.id;
    const held = workers.flatMap(({ agents }) => agents).find((agent) => agent.held)?.held;
    if (held) throw new StepherdError('unavailable', `The workers cannot ask Claude. ${held}`);
  }
}

function usersApiSettings(): NodeJS.ProcessEnv {
  loadEnvFile('.env');
  const reachesTheApi = /^ANTHROPIC_|_PROXY$|^NODE_EXTRA_CA_CERTS$/i;
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => reachesTheApi.test(name)));
}
