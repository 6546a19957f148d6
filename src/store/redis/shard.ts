import { createConnection, type Socket } from 'node:net';
import { type ConnectionOptions, connect } from 'node:tls';
import type { Redis, RedisOptions } from 'ioredis';
import { loadIoredis } from '../../base/libraries.cjs';
import type { Endpoint } from './address.ts';

type Node = [host: string | null, port: number];
type SlotRange = [first: number, last: number, primary: Node, ...replicas: Node[]];

const LOOKUP_MS = 1500;

/**
 * Options that lead every connection to the primary that holds `key` in a cluster. All of a namespace is in one
 * slot, so a plain connection serves it, and INFO, WAIT and BullMQ all meet the right node.
 */
export async function followShard(seed: Redis, options: RedisOptions, key: string): Promise<RedisOptions> {
  const { AbstractConnector, Redis } = loadIoredis();
  const slot = await seed.cluster('KEYSLOT', key);
  const given = { host: options.host as string, port: options.port as number };
  let { primary, nodes } = await readSlots(seed, slot);

  // In random order, so that a node that has been cut off does not give the only answer.
  async function lookUp(): Promise<void> {
    for (const node of [given, ...nodes].sort(() => Math.random() - 0.5)) {
      const redis = new Redis({ ...options, ...node, retryStrategy: null, commandTimeout: LOOKUP_MS });
      redis.on('error', () => {});
      const found = await readSlots(redis, slot).catch(() => undefined);
      redis.disconnect();
      if (!found) continue;
      ({ primary, nodes } = found);
      return;
    }
  }

  class ShardConnector extends AbstractConnector {
    constructor() {
      super(LOOKUP_MS);
    }

    // A rejection would end the client for good, so with no answer the last primary is tried again.
    async connect(): Promise<Socket> {
      this.connecting = true;
      await lookUp();
      if (!this.connecting) throw new Error('Connection is closed.');
      const target = { ...primary, family: options.family };
      const tls = options.tls as ConnectionOptions | undefined;
      const stream = tls ? connect({ ...target, ...tls }) : createConnection(target);
      this.stream = stream.once('error', (error) => {
        this.firstError = error;
      });
      return stream;
    }
  }
  return { ...options, Connector: ShardConnector };
}

async function readSlots(redis: Redis, slot: number): Promise<{ primary: Endpoint; nodes: Endpoint[] }> {
  const ranges = (await redis.cluster('SLOTS')) as unknown as SlotRange[];
  // A node that does not know its own address gives none.
  const endpoint = ([host, port]: Node): Endpoint => ({ host: host || (redis.options.host as string), port });
  const range = ranges.find(([first, last]) => first <= slot && slot <= last);
  if (!range) throw new Error(`CLUSTERDOWN no node serves slot ${slot}`);
  const nodes = new Map(ranges.flatMap(([, , ...all]) => all).map((node) => [`${node[0]}:${node[1]}`, endpoint(node)]));
  return { primary: endpoint(range[2]), nodes: [...nodes.values()] };
}
