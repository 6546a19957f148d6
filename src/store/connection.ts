import { Redis, type RedisOptions } from 'ioredis';
import { StepherdError } from '../run/errors.ts';

/** A client fails at once while Redis is away. A worker holds on to its steps and waits. */
export type Role = 'client' | 'worker';

const CONNECT_MS = 4000;
const COMMAND_MS = 5000;

const BY_ROLE: Record<Role, RedisOptions> = {
  client: { enableOfflineQueue: false, commandTimeout: COMMAND_MS, maxRetriesPerRequest: 1 },
  worker: { maxRetriesPerRequest: null },
};

/** Connects, or says in one sentence why it cannot. Once connected, it reconnects for ever. */
export async function openRedis(url: string, role: Role): Promise<Redis> {
  const options: RedisOptions = {
    ...BY_ROLE[role],
    lazyConnect: true,
    connectTimeout: CONNECT_MS,
    retryStrategy: (attempts) => Math.min(attempts * 100, 1000),
  };
  const address = parseAddress(url);
  const redis = address.protocol === 'unix:' ? new Redis({ ...options, path: socketOf(url) }) : new Redis(url, options);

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
    throw unreachable(url, error);
  } finally {
    clearTimeout(timer);
  }
}

export function unreachable(url: string, cause: unknown): StepherdError {
  const { message, code } = cause as NodeJS.ErrnoException;
  const why = /enableOfflineQueue|max retries/.test(message)
    ? 'the connection is down'
    : (code ?? message.split('\n')[0]);
  // No `cause`: an ioredis error carries its command's arguments, which can be a password or a run's context.
  return new StepherdError(
    'unavailable',
    `Cannot use Redis at ${describeRedis(url)} (${why}): check that it is running, and REDIS_URL.`,
  );
}

/** The address without its password. */
export function describeRedis(url: string): string {
  const { protocol, host, pathname } = parseAddress(url);
  return `${protocol}//${host}${pathname === '/' ? '' : pathname}`;
}

function parseAddress(url: string): URL {
  const address = URL.canParse(url) ? new URL(url) : undefined;
  if (address && ['redis:', 'rediss:', 'unix:'].includes(address.protocol)) return address;
  const message =
    'The Redis address is not valid: use redis://[user:password@]host:port[/db], rediss://… or unix:///path.';
  throw new StepherdError('invalid', message, { fields: ['redisUrl'] });
}

function socketOf(url: string): string {
  return url.slice('unix://'.length);
}

/** Sends the commands of one turn of the event loop in one write, which saves system calls on both sides. */
export function batchWrites(redis: Redis): void {
  const send = redis.sendCommand.bind(redis);
  redis.sendCommand = (...args) => {
    const { stream } = redis;
    if (stream && !stream.writableCorked) {
      stream.cork();
      setImmediate(() => stream.uncork());
    }
    return send(...args);
  };
}
