import { StepherdError } from '../base/errors.ts';
import { describeRedis } from '../store/redis/address.ts';
import type { StoreOptions } from '../store/store.ts';
import { makeLogger } from './log.ts';
import { note } from './print/terminal.ts';
import type { Settings } from './settings.ts';

export interface Access {
  /** Whether to make a local store if the folder has none. Default: false. */
  create?: boolean;
}

/** Hands what `open` makes to `use`, on the user's Redis or else on this folder's, and says which. */
export async function withConnection<Connection extends { close(): Promise<void> }, Result>(
  settings: Settings,
  open: (options: StoreOptions) => Promise<Connection>,
  use: (connection: Connection, redisUrl: string) => Promise<Result>,
  { create = false }: Access = {},
): Promise<Result> {
  const { namespace } = settings;
  const redis = await chooseRedis(settings, create);
  try {
    const connection = await open({ redisUrl: redis.url, namespace, logger: makeLogger(settings.logLevel ?? 'error') });
    note(`Using ${redis.name}${namespace === 'stepherd' ? '' : `, namespace ${namespace}`}.`);
    return await use(connection, redis.url).finally(() => connection.close());
  } finally {
    await redis.close?.();
  }
}

/** Deployed commands need REDIS_URL: falling back to the folder's local Redis would hide a missing setting. */
export function requireRedisUrl({ redisUrl }: Settings, command: string): string {
  if (redisUrl) return redisUrl;
  const remedy = 'set REDIS_URL, or use "stepherd dev", which brings a local one';
  throw new StepherdError('no_redis', `"stepherd ${command}" needs the fleet's Redis: ${remedy}.`);
}

interface ChosenRedis {
  url: string;
  name: string;
  close?(): Promise<void>;
}

export async function chooseRedis({ redisUrl }: Pick<Settings, 'redisUrl'>, create: boolean): Promise<ChosenRedis> {
  if (redisUrl) return { url: redisUrl, name: `Redis at ${describeRedis(redisUrl)}` };
  const { openLocalRedis } = await import('../local/index.ts');
  const local = await openLocalRedis('.', { create, say: note });
  if (local) return { ...local, name: 'the local Redis in .stepherd/' };
  const remedy = 'set REDIS_URL, or make the first run here with "stepherd run"';
  throw new StepherdError('no_redis', `There are no runs to look at, as this folder has no local store: ${remedy}.`);
}
