import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { Store } from '../../src/store/store.ts';
import { readKeys } from '../storage/keys.mjs';
import { startNode } from './topologies.ts';

const logger = { debug() {}, info() {}, warn() {}, error() {} };

/** Starts one Redis for the test file, and gives the function that opens a store in a fresh namespace of it. */
export function storesOfOneRedis() {
  let node;
  let opened = 0;
  beforeAll(async () => {
    node = await startNode();
  });
  afterAll(() => node.close());

  return async () => {
    opened += 1;
    const store = await Store.open({ redisUrl: node.url, namespace: `test${opened}`, logger }, 'client');
    onTestFinished(() => store.close());
    return store;
  };
}

/** All that the store's namespace holds, BullMQ's keys too, without the times to live, which run down. */
export async function contentsOf(store) {
  const keys = Object.entries(await readKeys(store.redis, `*{${store.namespace}}*`));
  return Object.fromEntries(keys.map(([key, { ttlMs: _ttlMs, ...value }]) => [key, value]));
}
