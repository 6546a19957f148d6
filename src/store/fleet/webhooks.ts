/** The outbox. The state machine fills it, and workers deliver from it under a lease. */

import { script } from '../lua/script.ts';
import { readText, runWithTexts, unlessDeleted } from '../redis/large-texts.ts';
import { toRun } from '../runs/reading.ts';
import { DROP_LETTER, KEEP_LETTER, previewOf } from '../runs/rejected-goals.ts';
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

const ENABLE = script('always', /* lua */ `redis.call('SET', P .. 'has-webhooks', 1, 'EX', 7 * 24 * 3600)`);

/** For the next 7 days, every process records webhooks, whatever its own settings. */
export async function enableWebhooks(store: Store): Promise<void> {
  await store.run(ENABLE);
}

const LEASE = script(
  'always',
  /* lua */ `
  local leased = {}
  for _, id in ipairs(redis.call('ZRANGE', P .. 'outbox', '-inf', now(), 'BYSCORE', 'LIMIT', 0, ARGV[1])) do
    local key = P .. 'webhook:' .. id
    redis.call('ZADD', P .. 'outbox', now() + ARGV[2], id)
    redis.call('HSETNX', key, 'since', now())
    local attempt = redis.call('HINCRBY', key, 'attempt', 1)
    leased[#leased + 1] = { id, attempt, now() - redis.call('HGET', key, 'since'),
      unpack(redis.call('HMGET', key, 'body', 'type', 'sequence', 'run', 'row')) }
  end
  local due = redis.call('ZRANGE', P .. 'outbox', 0, 0, 'WITHSCORES')[2]
  return { leased, due and due - now() or false }`,
);

type Row = [string, number, number, body: string | null, type: string, sequence: string, run: string, row: string];

/** Takes the webhooks that are due. Each is due again when its lease ends, so a dead worker loses none. */
export async function leaseWebhooks(
  store: Store,
  most: number,
  leaseMs: number,
): Promise<{ deliveries: Delivery[]; nextInMs: number | null }> {
  const [rows, nextInMs] = await store.run<[Row[], number | null]>(LEASE, most, leaseMs);
  const deliveries = await Promise.all(rows.map((row) => toDelivery(store, row).catch(unlessDeleted)));
  return { deliveries: deliveries.filter((delivery) => delivery !== undefined), nextInMs };
}

async function toDelivery(
  store: Store,
  [id, attempt, ageMs, stored, type, sequence, runId, row]: Row,
): Promise<Delivery> {
  const body = stored
    ? await readText(store, stored)
    : JSON.stringify({ type, sequence: Number(sequence), run: await toRun(store, runId, row) });
  return { id, attempt, ageMs, body };
}

const POSTPONE = script(
  'always',
  /* lua */ `
  local id, attempt, forMs = unpack(ARGV)
  if redis.call('HGET', P .. 'webhook:' .. id, 'attempt') == attempt then redis.call('ZADD', P .. 'outbox', now() + forMs, id) end`,
);

/** Renews a lease, or sets the time of a retry. It does nothing once the lease has passed to another worker. */
export async function postponeWebhook(store: Store, { id, attempt }: Delivery, forMs: number): Promise<void> {
  await store.run(POSTPONE, id, attempt, forMs);
}

const DELIVERED = script(
  'always',
  /* lua */ `
  local id = ARGV[1]
  local run = redis.call('HGET', P .. 'webhook:' .. id, 'run')
  if run then redis.call('SREM', P .. 'webhooks:' .. run, id) end
  redis.call('ZREM', P .. 'outbox', id)
  redis.call('UNLINK', P .. 'webhook:' .. id)`,
);

export async function markDelivered(store: Store, { id }: Delivery): Promise<void> {
  await store.run(DELIVERED, id);
}

const GIVE_UP = script(
  'always',
  /* lua */ `${KEEP_LETTER}
  local id, attempt, message, body, preview = unpack(ARGV)
  local latest, agent, run = unpack(redis.call('HMGET', P .. 'webhook:' .. id, 'attempt', 'agent', 'run'))
  if latest ~= attempt then return end
  if run then keepText('run:' .. run, body) end -- no other is large
  keepLetter(id, 'webhook', agent, 'webhook_failed', 'message', message, 'payload', body, 'preview', preview)
  if run then redis.call('HSET', P .. 'letter:' .. id, 'run', run) end
  redis.call('ZREM', P .. 'outbox', id)
  redis.call('UNLINK', P .. 'webhook:' .. id)`,
);

export async function deadLetterWebhook(store: Store, { id, attempt, body }: Delivery, message: string): Promise<void> {
  await runWithTexts(store, GIVE_UP, id, attempt, message, { text: body }, previewOf(body));
}

const REQUEUE = script(
  'write',
  /* lua */ `${DROP_LETTER}
  local id, operation = unpack(ARGV)
  if isResent(operation) then return 1 end
  local agent, body, run = unpack(redis.call('HMGET', P .. 'letter:' .. id, 'agent', 'payload', 'run'))
  if not dropLetter(id) then return 0 end
  remember(operation)
  queueWebhook(id, 'agent', agent, 'body', body)
  if run then redis.call('HSET', P .. 'webhook:' .. id, 'run', run) end
  return 1`,
);

/** Moves a dead letter back to the outbox, with the same id and body. */
export async function requeueWebhook(store: Store, id: string): Promise<boolean> {
  return (await store.run(REQUEUE, id, crypto.randomUUID())) === 1;
}
