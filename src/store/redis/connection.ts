import type { Redis, RedisOptions } from 'ioredis';
import { loadIoredis } from '../../base/libraries.cjs';
import { readAddress } from './address.ts';
import { redisFault } from './faults.ts';
import { followShard } from './shard.ts';

/** A client fails at once while Redis is away. A worker holds on to its steps and waits. */
export type Role = 'client' | 'worker';

const CONNECT_MS = 4000;
const COMMAND_MS = 5000;

const BY_ROLE: Record<Role, RedisOptions> = {
  client: { enableOfflineQueue: false, commandTimeout: COMMAND_MS, maxRetriesPerRequest: 1 },
  worker: { maxRetriesPerRequest: null },
};

const RECONNECTING: RedisOptions = {
  retryStrategy: (attempts) => Math.min(attempts * 100, 1000),
  reconnectOnError: isWrongNode,
  // A host that dies closes nothing. This is longer than any command that blocks.
  socketTimeout: 30_000,
  // Otherwise a primary that has been replaced takes writes, which are lost, until it learns of it.
  failoverDetector: true,
  sentinelCommandTimeout: 1500,
};

/** Connects to the primary that holds `key`, or says in one sentence why it cannot. Then it reconnects for ever. */
export async function openRedis(url: string, role: Role, key = ''): Promise<Redis> {
  const address = readAddress(url);
  const open = (options: RedisOptions): Promise<Redis> => connect({ ...options, ...RECONNECTING, ...BY_ROLE[role] });
  let redis: Redis | undefined;
  try {
    redis = await open(address);
    if (!(await redis.info('cluster')).includes('cluster_enabled:1')) return redis;
    const shard = await followShard(redis, address, key);
    redis.disconnect();
    return await open(shard);
  } catch (error) {
    redis?.disconnect();
    throw redisFault(url, error);
  }
}

/** A new connection asks DNS, the sentinels or the cluster where the primary is now. */
export function isWrongNode({ message }: Error): boolean {
  return /^(READONLY|MOVED|CLUSTERDOWN)\b/.test(message);
}

async function connect(options: RedisOptions): Promise<Redis> {
  const { Redis } = loadIoredis();
  const redis = new Redis({ ...options, lazyConnect: true, connectTimeout: CONNECT_MS });
  resendUnknownScripts(redis);
  // ioredis adds a listener for each command that meets the wrong node.
  redis.on('connect', () => redis.stream.setMaxListeners(0));
  let timer: NodeJS.Timeout | undefined;
  try {
    await new Promise((resolve, reject) => {
      timer = setTimeout(reject, CONNECT_MS, new Error(`no answer in ${CONNECT_MS / 1000} s`));
      // This listener stays: later errors reach whoever sends a command, and ioredis prints any that has none.
      redis.on('error', reject);
      redis.connect().then(resolve, reject);
    });
    return redis;
  } catch (error) {
    redis.disconnect();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Redis does not keep a script that it refuses to run, but ioredis takes it as kept, and may go on to fail the calls
 * behind it with NOSCRIPT. Sent whole, each gets its result or the real refusal. BullMQ's scripts are defined here too.
 */
function resendUnknownScripts(redis: Redis): void {
  const define = redis.defineCommand.bind(redis);
  const commands = redis as unknown as Record<string, (...args: unknown[]) => unknown>;
  redis.defineCommand = (name, definition) => {
    define(name, definition);
    const byHash = commands[name] as (...args: unknown[]) => unknown;
    const keyCount = definition.numberOfKeys === undefined ? [] : [definition.numberOfKeys];
    commands[name] = function (this: unknown, ...args) {
      const sent = byHash.apply(this, args);
      if (!(sent instanceof Promise)) return sent; // a pipeline, which answers as a whole
      return sent.catch((error: Error) => {
        if (!error.message.startsWith('NOSCRIPT')) throw error;
        return redis.call('eval', [definition.lua, ...keyCount, ...args.flat()] as string[]);
      });
    };
  };
}

/** Sends the commands of one turn of the event loop in one write, which saves system calls on both sides. */
export function shareWrites(redis: Redis): void {
  const send = redis.sendCommand.bind(redis);
  redis.sendCommand = (command, pipeline) => {
    const { stream } = redis;
    if (stream && !stream.writableCorked) {
      stream.cork();
      setImmediate(() => stream.uncork());
    }
    return send(command, pipeline);
  };
}
