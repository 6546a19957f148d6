/** The outbox. The state machine fills it, and workers deliver from it under a lease. */

import { z } from 'zod';
import { count, flag, maybeText, record } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import { readText, unlessDeleted } from '../redis/large-texts.ts';
import { previewOfWebhook } from '../runs/previews.ts';
import { toRun } from '../runs/reading.ts';
import type { Store } from '../store.ts';

export interface Delivery {
  /** The same at every attempt. */
  id: string;
  body: string;
  /** From 1. It also names the lease. */
  attempt: number;
  /** Since the first attempt. */
  ageMs: number;
}

/** What a run's webhook is made from, where it has no `body` yet. */
const event = { type: maybeText, sequence: count, run: z.string().default(''), row: z.string().default('') };
const leased = record({ id: z.string(), attempt: count, ageMs: count, body: maybeText, ...event });
const lease = script('webhooks/lease', {
  args: { most: 'number', leaseMs: 'number' },
  reply: record({ leased: z.array(leased), nextInMs: z.number().optional() }),
});
const giveUp = script('webhooks/give-up', {
  args: { id: 'text', attempt: 'number', message: 'text', preview: 'text', body: 'large' },
});

/** For the next 7 days, every process records webhooks, whatever its own settings. */
export const enableWebhooks = script('webhooks/enable');

/** Renews a lease, or sets the time of a retry. It does nothing once the lease has passed to another worker. */
export const postponeWebhook = script('webhooks/postpone', {
  args: { id: 'text', attempt: 'number', forMs: 'number' },
});

export const markDelivered = script('webhooks/delivered', { args: { id: 'text' } });

/** Moves a dead letter back to the outbox, with the same id and body. */
export const requeueWebhook = script('webhooks/requeue', {
  access: 'write',
  args: { id: 'text', operation: 'operation' },
  reply: flag,
});

/** Takes the webhooks that are due. Each is due again when its lease ends, so a dead worker loses none. */
export async function leaseWebhooks(
  store: Store,
  most: number,
  leaseMs: number,
): Promise<{ deliveries: Delivery[]; nextInMs: number | null }> {
  const { leased, nextInMs = null } = await lease(store, { most, leaseMs });
  const deliveries = await Promise.all(leased.map((webhook) => toDelivery(store, webhook).catch(unlessDeleted)));
  return { deliveries: deliveries.filter((delivery) => delivery !== undefined), nextInMs };
}

async function toDelivery(store: Store, webhook: z.output<typeof leased>): Promise<Delivery> {
  const { body, type, sequence, run, row, ...lease } = webhook;
  if (body) return { ...lease, body: await readText(store, body) };
  return { ...lease, body: JSON.stringify({ type, sequence, run: await toRun(store, run, row) }) };
}

export function deadLetterWebhook(store: Store, delivery: Delivery, message: string): Promise<void> {
  return giveUp(store, { ...delivery, message, preview: previewOfWebhook(delivery.body) });
}
