import type { Queue, QueueOptions } from 'bullmq';
import type { Redis } from 'ioredis';
import { loadBullmq } from '../../base/libraries.cjs';

/** A job holds ids only. */
export interface StepJob {
  run: string;
  step: number;
}

/** The braces put a namespace's queues in the same slot of a cluster as our own keys. */
export const stepsQueueName = (namespace: string, agent: string): string => `{${namespace}}-steps-${agent}`;
export const goalsQueueName = (namespace: string): string => `{${namespace}}-goals`;
export const goalsQueueKey = (namespace: string, name: string): string => `bull:${goalsQueueName(namespace)}:${name}`;

/** Fails if an ACL keeps this user from BullMQ's keys. */
export const probeQueues = (redis: Redis, namespace: string): Promise<unknown> =>
  redis.exists(goalsQueueKey(namespace, 'meta'));

export function openQueue(
  redis: Redis,
  name: string,
  options: Partial<QueueOptions>,
  Kind: typeof Queue<unknown> = loadBullmq().Queue,
): Queue {
  // Without the two skips, `add` hangs while Redis is down.
  const queue = new Kind(name, { connection: redis, skipWaitingForReady: true, skipVersionCheck: true, ...options });
  return queue.on('error', () => {}); // The command that met it fails too.
}
