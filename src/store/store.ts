import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Queue, QueueOptions } from 'bullmq';
import type { Redis } from 'ioredis';
import { check, StepherdError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import { repeatStrategy } from './bullmq/next-tick.ts';
import { goalsQueueName, openQueue, type StepJob, stepsQueueName } from './bullmq/queues.ts';
import type { Key } from './keys.ts';
import type { Argument, Program } from './lua/call.ts';
import type { Linked } from './lua/link.ts';
import { isWrongNode, openRedis, type Role, shareWrites } from './redis/connection.ts';
import { CONFIRM_MS, confirmSchema, Durability } from './redis/durability.ts';
import { faultOf, redisFault, refusalOf } from './redis/faults.ts';
import { Gatherer } from './redis/gatherer.ts';
import type { Link } from './redis/link.ts';
import { Outage } from './redis/outage.ts';
import { checkRedis } from './redis/requirements.ts';

export interface StoreOptions {
  redisUrl: string;
  namespace: string;
  logger: Logger;
  /** Default: `STEPHERD_CONFIRM_INTENTS`, or true. */
  confirmIntents?: boolean;
}

const QUIT_MS = 2000;
const RECONNECT_MS = 2000;

/** One namespace of one Redis: its connection, its scripts and its queues. */
export class Store implements Link {
  readonly redis: Redis;
  readonly namespace: string;
  readonly redisUrl: string;
  readonly logger: Logger;
  readonly outage: Outage = new Outage(this);
  readonly durability?: Durability;
  connection = 0;
  readonly #role: Role;
  #reconnecting?: Promise<void>;
  #closed = false;
  readonly #gatherers = new Map<Program, Gatherer>();
  readonly #queues = new Map<string, Queue>();

  static async open(options: StoreOptions, role: Role): Promise<Store> {
    const confirms = check(confirmSchema, options.confirmIntents, 'STEPHERD_CONFIRM_INTENTS');
    const store = new Store(await openRedis(options.redisUrl, role, `{${options.namespace}}`), options, role, confirms);
    try {
      await checkRedis(store, role);
      if (role === 'worker') store.redis.on('error', (error) => store.outage.report(error));
      return store;
    } catch (error) {
      store.redis.disconnect();
      throw error instanceof StepherdError ? error : redisFault(options.redisUrl, error);
    }
  }

  private constructor(redis: Redis, { namespace, redisUrl, logger }: StoreOptions, role: Role, confirms: boolean) {
    this.redis = redis;
    this.namespace = namespace;
    this.redisUrl = redisUrl;
    this.logger = logger;
    this.#role = role;
    shareWrites(redis);
    redis.on('close', () => {
      this.connection += 1;
    });
    if (confirms) this.durability = new Durability(this);
  }

  readonly key = (name: Key): string => `{${this.namespace}}:${name}`;

  /** Runs a script, and gives its reply as it came. A client's write has reached the replica when this resolves. */
  async run(program: Program, argv: Argument[]): Promise<unknown> {
    if (program.gathered && !this.#gatherers.has(program))
      this.#gatherers.set(program, new Gatherer((calls) => this.#runEach(program, calls)));
    const reply = await (this.#gatherers.get(program)?.call(argv) ??
      this.#runEach(program, argv).then(([only]) => only));
    if (reply instanceof Error) throw faultOf(this.redisUrl, reply, program.linked());
    return reply;
  }

  /**
   * Resolves once all that Redis has taken so far has reached a replica, and at once where there is none. Otherwise it
   * throws `unavailable`. Call it straight after the write, or else pass what `connection` was before the write.
   */
  async replicated(since = this.connection): Promise<void> {
    await this.durability?.replicated(since);
  }

  /**
   * Whether all that has been read or written since the connection `since` would outlive a fail-over. With `orOnDisk`,
   * where there is no replica it must be on the disk.
   */
  async isConfirmed(since: number, { orOnDisk = false } = {}): Promise<boolean> {
    return (await this.durability?.isConfirmed(since, orOnDisk)) ?? true;
  }

  async #runEach({ name, access, scratch, linked }: Program, argv: Argument[]): Promise<unknown[]> {
    const commands = this.redis as unknown as Record<string, (...args: unknown[]) => Promise<unknown[]>>;
    const method = `stepherd:${name}:${access}`;
    if (!commands[method]) this.redis.defineCommand(method, { numberOfKeys: 1, lua: linked().lua });
    const durability = access === 'read' || scratch ? undefined : this.durability;
    const command = (): Promise<unknown[]> => {
      durability?.watch.refresh();
      return commands[method]?.(this.key(''), argv) as Promise<unknown[]>;
    };
    const deadline = performance.now() + CONFIRM_MS;
    // Whoever brings new work decides whether to wait for room.
    const result = await this.send(access === 'write' ? () => command().catch(this.#unlessFull) : command, linked());
    // Even if the script changed nothing: "it exists already" may speak of a write that was never confirmed.
    if (this.#role === 'client') await durability?.replicated(this.connection, deadline - performance.now());
    return result;
  }

  /** Sends commands. A client's failure is `unavailable`; a worker waits out whatever Redis will recover from. */
  async send<Result>(commands: (redis: Redis) => Promise<Result>, script?: Linked): Promise<Result> {
    try {
      if (this.#role === 'worker') return await this.outage.outlast(() => commands(this.redis));
      const attempt = (): Promise<Result> => this.#onPrimary(commands);
      return await attempt().catch((error) => (isWrongNode(error) ? attempt() : Promise.reject(error)));
    } catch (error) {
      throw error instanceof StepherdError ? error : faultOf(this.redisUrl, error as Error, script);
    }
  }

  /** An answer from the wrong node makes the connection start again, and that is no reason to fail other commands. */
  async #onPrimary<Result>(commands: (redis: Redis) => Promise<Result>): Promise<Result> {
    if (this.#reconnecting) await this.#reconnecting;
    try {
      return await commands(this.redis);
    } catch (error) {
      if (isWrongNode(error as Error)) this.#reconnecting ??= this.#untilReconnected();
      throw error;
    }
  }

  async #untilReconnected(): Promise<void> {
    await once(this.redis, 'ready', { signal: AbortSignal.timeout(RECONNECT_MS) }).catch(() => {});
    this.#reconnecting = undefined;
  }

  readonly #unlessFull = (error: Error): never => {
    throw refusalOf(error) === 'OOM' ? redisFault(this.redisUrl, error) : error;
  };

  /** An agent's steps queue. */
  queue(agent: string): Queue<StepJob> {
    // Nothing reads BullMQ's events, which would otherwise keep ten thousand entries.
    return this.#queue(stepsQueueName(this.namespace, agent), { streams: { events: { maxLen: 10 } } });
  }

  /** Its settings are the producers'. */
  goalsQueue(): Queue {
    return this.#queue(goalsQueueName(this.namespace), { skipMetasUpdate: true, settings: { repeatStrategy } });
  }

  #queue(name: string, options: Partial<QueueOptions>): Queue {
    const queue = this.#queues.get(name) ?? openQueue(this.redis, name, options);
    this.#queues.set(name, queue);
    return queue;
  }

  get isOpen(): boolean {
    return !this.#closed && this.redis.status !== 'end';
  }

  async close(): Promise<void> {
    for (const gatherer of this.#gatherers.values()) gatherer.flush();
    await Promise.all([...this.#queues.values()].map((queue) => queue.close()));
    this.#closed = true;
    this.durability?.close();
    // A connection can look ready while Redis has stopped answering.
    if (this.redis.status === 'ready')
      await Promise.race([this.redis.quit().catch(() => {}), sleep(QUIT_MS, undefined, { ref: false })]);
    this.redis.disconnect();
  }
}
