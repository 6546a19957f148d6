/** Model calls on their way through a Message Batch. A request is known by the id of its reservation. */

import { stringify } from '../../base/json.ts';
import type { Answer } from '../../loop/model.ts';
import { costOf, type Settlement } from '../limits/caps.ts';
import { table } from '../lua/call.ts';
import { flag } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import { PIECE_BYTES, readFields } from '../redis/large-texts.ts';
import { type Claim, FENCED, type Frozen, frozenFields, under } from '../runs/fence.ts';
import type { Store } from '../store.ts';

export interface OpenBatch {
  id: string;
  /** `creating` is set before the API is called: found later with no `apiId`, the batch may or may not exist. */
  state: 'gathering' | 'creating' | 'sent';
  at: number;
  apiId?: string;
  /** Its `apiId` is that of the only batch that looked like it, and may be another's. */
  guessed?: boolean;
  count: number;
  bytes: number;
}

interface PooledRequest {
  id: string;
  body: Buffer;
  maxTokens: number;
  frozen: Frozen;
}

const pool = script('batches/pool', { args: { ...FENCED, id: 'text', fields: 'fields', body: 'large' } });
const gather = script('batches/gather', {
  args: { name: 'text', id: 'text', count: 'number', bytes: 'number' },
  reply: flag,
});
const deliverSome = script('batches/deliver', {
  args: { name: 'text', deliveries: table<object[]>(), answers: 'list' },
});

/** False if someone else has moved the batch on, so that two stewards never both create it. */
export const advanceBatch = script('batches/advance', {
  args: { name: 'text', operation: 'operation', from: table<OpenBatch>(), to: table<Partial<OpenBatch>>() },
  reply: flag,
});

/** Only once the batch is recorded as its owner's: from then on, no search finds it. */
export const knowBatch = script('batches/know', { args: { apiId: 'text' } });

export const dropBodies = script('batches/drop-bodies', { args: { name: 'text', requests: 'list' } });

export function poolRequest(store: Store, claim: Claim, { id, body, maxTokens, frozen }: PooledRequest): Promise<void> {
  return pool(store, { ...under(claim), id, body, fields: { asked: maxTokens, ...frozenFields(frozen) } });
}

/** Moves pooled requests into a new batch, until the pool is empty or the batch is full. */
export async function gatherBatch(store: Store, name: string, most: { count: number; bytes: number }): Promise<void> {
  const id = crypto.randomUUID();
  while (await gather(store, { name, id, ...most }));
}

export async function openBatches(store: Store, name: string): Promise<OpenBatch[]> {
  const stored = await store.send((redis) => redis.hvals(store.key(`batches:${name}`)));
  return stored.map((json): OpenBatch => JSON.parse(json)).sort((a, b) => a.at - b.at);
}

export async function isKnownBatch(store: Store, apiId: string): Promise<boolean> {
  return (await store.send((redis) => redis.zscore(store.key('batch-ids'), apiId))) !== null;
}

const MEMBERS_AT_ONCE = 500;

export async function* membersOf(store: Store, { id, count }: OpenBatch): AsyncGenerator<string[]> {
  for (let from = 0; from < count; from += MEMBERS_AT_ONCE) {
    const ids = await store.send((redis) => redis.lrange(store.key(`members:${id}`), from, from + MEMBERS_AT_ONCE - 1));
    if (ids.length > 0) yield ids;
  }
}

/** As bytes, which take no room on the heap. A body that is gone is empty. */
export async function readBodies(store: Store, name: string, ids: string[]): Promise<[id: string, body: Buffer][]> {
  const bodies = await readFields(store, `requests:${name}`, ids);
  return ids.map((id, index) => [id, bodies[index] ?? Buffer.alloc(0)]);
}

export interface Delivery {
  request: string;
  /** Without one, the call counts as lost, at its worst case, for its run's limit too. */
  settlement?: Settlement;
  answer: Answer;
}

/** Settles each request, and wakes its run if that still waits for it. One that is already settled is passed over. */
export async function deliver(store: Store, name: string, deliveries: Delivery[]): Promise<void> {
  const lot = { name, deliveries: [] as object[], answers: [] as string[] };
  let chars = 0;
  for (const [index, { request, settlement, answer }] of deliveries.entries()) {
    const json = stringify(answer);
    lot.deliveries.push({ request, cost: settlement && costOf(settlement) });
    lot.answers.push(json);
    chars += json.length;
    if (chars < PIECE_BYTES && index < deliveries.length - 1) continue;
    await deliverSome(store, lot);
    [lot.deliveries, lot.answers, chars] = [[], [], 0];
  }
}

export async function closeBatch(store: Store, name: string, { id }: OpenBatch): Promise<void> {
  await store.send((redis) =>
    redis
      .multi()
      .hdel(store.key(`batches:${name}`), id)
      .unlink(store.key(`members:${id}`))
      .exec(),
  );
}
