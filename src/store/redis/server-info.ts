import { openRedis } from './connection.ts';

/** The fields of INFO, which hosts allow where they disable CONFIG. */
export type ServerInfo = Record<string, string | undefined>;

export function parseInfo(info: string): ServerInfo {
  return Object.fromEntries([...info.matchAll(/^(\w+):(.*?)\r?$/gm)].map(([, name, value]) => [name, value]));
}

/** On a connection of its own, since a store does not open on a Redis that is unfit. */
export async function readServerInfo(place: { redisUrl: string; namespace: string }): Promise<ServerInfo> {
  const redis = await openRedis(place.redisUrl, 'client', `{${place.namespace}}`);
  return redis
    .info()
    .then(parseInfo)
    .finally(() => redis.disconnect());
}
