import { pino } from 'pino';
import { Fleet } from '../client/fleet.ts';
import type { Goal } from '../client/goals.ts';
import { type PrivateRedis, startTemporaryRedis } from '../local/index.ts';
import type { Run } from '../run/run.ts';
import { Store } from '../store/store.ts';
import type { WorkerOptions } from '../worker/options.ts';
import { startWorker, type Worker } from '../worker/start-worker.ts';
import type { Script } from './claude/script.ts';
import { type FakeClaude, type FakeClaudeOptions, startFakeClaude } from './claude/server.ts';

type TestWorkerOptions = Omit<WorkerOptions, 'redisUrl' | 'namespace' | 'apiKey' | 'baseUrl'>;

export interface TestFleetOptions extends TestWorkerOptions {
  /** What the fake Claude answers. */
  script?: Script;
  claude?: Omit<FakeClaudeOptions, 'script'>;
  /** How many to start with. Default: 1. */
  workers?: number;
}

/**
 * A whole fleet for one test: a temporary Redis, the fake Claude, a worker and a client. It ignores `REDIS_URL` and
 * `STEPHERD_WEBHOOK_URL`.
 */
export async function startTestFleet(options: TestFleetOptions): Promise<TestFleet> {
  const { script, claude: fake, workers = 1, webhook = false, logger = pino({ level: 'silent' }), ...rest } = options;
  const redis = await startTemporaryRedis({ say: (line) => console.error(line) });
  const claude = await startFakeClaude({ ...fake, script });
  const store = await Store.open({ redisUrl: redis.url, namespace: 'stepherd', logger }, 'client');
  const fleet = new TestFleet(store, { redis, claude, defaults: { ...rest, logger, webhook } });
  try {
    for (let started = 0; started < workers; started += 1) await fleet.startWorker();
    return fleet;
  } catch (error) {
    await fleet.close();
    throw error;
  }
}

interface Parts {
  redis: PrivateRedis;
  claude: FakeClaude;
  defaults: TestWorkerOptions;
}

export class TestFleet extends Fleet {
  readonly claude: FakeClaude;
  readonly redisUrl: string;
  readonly workers: Worker[] = [];
  readonly #parts: Parts;

  constructor(store: Store, parts: Parts) {
    super(store);
    this.claude = parts.claude;
    this.redisUrl = parts.redis.url;
    this.#parts = parts;
  }

  /** Enqueues a goal, by default for the first agent, and waits until its run ends or needs a person. */
  async run(goal: unknown, options: Partial<Omit<Goal, 'goal'>> = {}): Promise<Run> {
    const agent = this.#parts.defaults.agents[0]?.name as string;
    return this.wait((await this.enqueue({ agent, goal, ...options })).id);
  }

  /** One more worker, which may differ from the rest, as in a deploy. */
  async startWorker(changes: Partial<TestWorkerOptions> = {}): Promise<Worker> {
    const { redisUrl, claude, store } = this;
    const place = { redisUrl, namespace: store.namespace, apiKey: 'scripted', baseUrl: claude.url };
    const worker = await startWorker({ ...this.#parts.defaults, ...changes, ...place });
    this.workers.push(worker);
    return worker;
  }

  override async close(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.close({ graceMs: 0 })));
    await super.close();
    await Promise.all([this.claude.close(), this.#parts.redis.close()]);
  }
}
