import type { StoreOptions } from '../store.ts';
import { openRedis } from './connection.ts';

/** The fields of INFO, which hosts allow where they disable CONFIG. */
export type Vitals = Record<string, string | undefined>;

/** On a connection of its own, since a store does not open on a Redis that is unfit. */
export async function readVitals({ redisUrl, namespace }: Omit<StoreOptions, 'logger'>): Promise<Vitals> {
  const redis = await openRedis(redisUrl, 'client', `{${namespace}}`);
  try {
    const fields = (await redis.info()).matchAll(/^(\w+):(.*?)\r?$/gm);
    return Object.fromEntries([...fields].map(([, name, value]) => [name, value]));
  } finally {
    redis.disconnect();
  }
}
