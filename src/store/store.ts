import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import { StepherdError } from '../run/errors.ts';
import type { Logger } from '../run/log.ts';
import { batchWrites, openRedis, type Role, unreachable } from './connection.ts';
import { checkRedis } from './fitness.ts';
import type { Script } from './script.ts';

export interface StoreOptions {
  redisUrl: string;
  namespace: string;
  logger: Logger;
}

/** A job holds ids only. */
export interface StepJob {
  run: string;
  step: number;
}

type Argument = string | number | Buffer;
type JobRequest = [agent: string, jobId: string, run: string, step: number, priority: number, delay: number];

const QUIT_MS = 2000;
const REDIS_WILL_RECOVER = /^(OOM|READONLY|LOADING|BUSY|MISCONF|MASTERDOWN|CLUSTERDOWN|TRYAGAIN|NOREPLICAS)\b/;

/** One namespace of one Redis: its connection, its scripts and its queues. */
export class Store {
  readonly redis: Redis;
  readonly namespace: string;
  readonly redisUrl: string;
  readonly logger: Logger;
  readonly #role: Role;
  readonly #queues = new Map<string, Queue<StepJob>>();

  static async open(options: StoreOptions, role: Role): Promise<Store> {
    const store = new Store(await openRedis(options.redisUrl, role), options, role);
    try {
      await checkRedis(store, role);
      return store;
    } catch (error) {
      store.redis.disconnect();
      throw error instanceof StepherdError ? error : unreachable(options.redisUrl, error);
    }
  }

  private constructor(redis: Redis, { namespace, redisUrl, logger }: StoreOptions, role: Role) {
    batchWrites(redis);
    this.redis = redis;
    this.namespace = namespace;
    this.redisUrl = redisUrl;
    this.logger = logger;
    this.#role = role;
  }

  readonly key = (name: string): string => `{${this.namespace}}:${name}`;

  /** Runs a script, then adds the jobs that it named. Every script is safe to send twice. */
  async run<Result>({ name, lua }: Script, ...args: Argument[]): Promise<Result> {
    const commands = this.redis as unknown as Record<string, (...args: unknown[]) => Promise<[Result, JobRequest[]]>>;
    if (!commands[name]) this.redis.defineCommand(name, { numberOfKeys: 1, lua });
    const [result, jobs] = await this.send(
      () => commands[name]?.(this.key(''), args) as Promise<[Result, JobRequest[]]>,
    );
    if (jobs.length > 0) await Promise.all(jobs.map((job) => this.#add(job)));
    return result;
  }

  /** Sends commands. A client's failure is `unavailable`; a worker waits out whatever Redis will recover from. */
  async send<Result>(commands: (redis: Redis) => Promise<Result>): Promise<Result> {
    for (;;) {
      try {
        return await commands(this.redis);
      } catch (error) {
        const failure = unreachable(this.redisUrl, error);
        if (this.#role === 'client' || !REDIS_WILL_RECOVER.test((error as Error).message)) throw failure;
        this.logger.warn({}, failure.message);
        await sleep(1000);
      }
    }
  }

  /** An agent's steps queue. */
  queue(agent: string): Queue<StepJob> {
    let queue = this.#queues.get(agent);
    if (queue) return queue;
    queue = new Queue<StepJob>(this.queueName(agent), {
      connection: this.redis,
      // Without both of these, `add` hangs while Redis is down.
      skipWaitingForReady: true,
      skipVersionCheck: true,
      // Nothing reads BullMQ's events, which would otherwise keep ten thousand entries.
      streams: { events: { maxLen: 10 } },
    });
    queue.on('error', () => {}); // the command that met it fails too
    this.#queues.set(agent, queue);
    return queue;
  }

  queueName(agent: string): string {
    return `{${this.namespace}}-steps-${agent}`;
  }

  /** Where any BullMQ client can add a goal. */
  get goalsQueueName(): string {
    return `{${this.namespace}}-goals`;
  }

  /** With an agent's name, `:` and a job's id, the key of that job. */
  get queuePrefix(): string {
    return `bull:${this.queueName('')}`;
  }

  get isOpen(): boolean {
    return this.redis.status !== 'end';
  }

  async close(): Promise<void> {
    await Promise.all([...this.#queues.values()].map((queue) => queue.close()));
    // A connection can look ready while Redis has stopped answering.
    if (this.redis.status === 'ready')
      await Promise.race([this.redis.quit().catch(() => {}), sleep(QUIT_MS, undefined, { ref: false })]);
    this.redis.disconnect();
  }

  async #add([agent, jobId, run, step, priority, delay]: JobRequest): Promise<void> {
    try {
      await this.queue(agent).add('step', { run, step }, { jobId, priority, delay });
    } catch (error) {
      // The script has taken effect, so the caller must not be told that it failed.
      this.logger.warn({ run, cause: (error as Error).message }, 'Could not add a job; the sweeper will');
    }
  }
}
