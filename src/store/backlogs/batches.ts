/**
 * Model calls on their way through a Message Batch. A request is known by the id of its reservation.
 *
 *   requests:<name>  hash  request → its body, until its batch has been created
 *   pool:<name>      list  requests that are in no batch yet
 *   batches:<name>   hash  our id → a batch that has not been collected
 *   members:<id>     list  its requests
 *   batch-ids        zset  the API's ids of recent batches whose owner is certain, so that none is taken for one that was lost
 */

import { stringify } from '../../base/json.ts';
import type { Answer } from '../../loop/model.ts';
import { encodeSettlement, SETTLE_CALL, type Settlement } from '../limits/caps.ts';
import { script } from '../lua/script.ts';
import { PIECE_BYTES } from '../machine/texts.ts';
import { resolveEach, runWithTexts } from '../redis/large-texts.ts';
import { readInPages } from '../redis/read-in-pages.ts';
import type { Claim, Frozen } from '../runs/claim.ts';
import { Fenced } from '../runs/commit.ts';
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

export interface PooledRequest {
  id: string;
  backlog: string;
  body: Buffer;
  maxTokens: number;
  frozen: Frozen;
}

const DROP_BODY = /* lua */ `
  local function dropBody(name, request)
    redis.call('HDEL', P .. 'requests:' .. name, request)
    dropTexts('request:' .. request)
  end`;

const POOL = script(
  'always',
  /* lua */ `
  local id, claim, request, name, body, tokens, frozen, model = unpack(ARGV)
  local run = load(id)
  if not run or run.owner ~= claim then return 0 end
  if redis.call('HGET', run.key, 'request') == request then return 1 end
  keepText('request:' .. request, body)
  -- The reservation now belongs to the batch, and the reply will be bound to this prompt whatever is deployed.
  redis.call('HDEL', run.key, 'reservation', 'answer')
  redis.call('HSET', run.key, 'request', request, 'asked', tokens, 'frozen', frozen, 'model', model, 'row:batched', 1)
  redis.call('HSET', P .. 'requests:' .. name, request, body)
  redis.call('RPUSH', P .. 'pool:' .. name, request)
  if redis.call('SISMEMBER', P .. 'tended', name) == 0 then tend(name) end
  return 1`,
);

export async function poolRequest(store: Store, claim: Claim, request: PooledRequest): Promise<void> {
  const { model, ...frozen } = request.frozen;
  const fields = [
    request.id,
    request.backlog,
    { text: request.body },
    request.maxTokens,
    JSON.stringify(frozen),
    model,
  ];
  if (!(await runWithTexts(store, POOL, claim.runId, claim.id, ...fields))) throw new Fenced();
}

const GATHER = script(
  'always',
  /* lua */ `${DROP_BODY}
  local name, id, mostCount, mostBytes = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
  local function bytesOf(request)
    local reference = redis.call('SRANDMEMBER', P .. 'texts:request:' .. request)
    return reference and referencedBytes(reference) or redis.call('HSTRLEN', P .. 'requests:' .. name, request)
  end

  local stored = redis.call('HGET', P .. 'batches:' .. name, id)
  local batch = stored and cjson.decode(stored) or { id = id, state = 'gathering', at = now(), count = 0, bytes = 0 }
  local more = batch.state == 'gathering'
  for _ = 1, 1000 do
    local request = more and redis.call('LINDEX', P .. 'pool:' .. name, 0)
    local bytes = request and bytesOf(request) + 100
    more = request and (batch.count == 0 or (batch.count < mostCount and batch.bytes + bytes <= mostBytes))
    if not more then break end

    redis.call('LPOP', P .. 'pool:' .. name)
    local reservation = redis.call('HGET', P .. 'reservations', request)
    if reservation and redis.call('HGET', P .. 'run:' .. cjson.decode(reservation).run, 'request') == request then
      redis.call('RPUSH', P .. 'members:' .. id, request)
      batch.count, batch.bytes = batch.count + 1, batch.bytes + bytes
    else -- its run has been cancelled
      settle(request, 0, 0)
      dropBody(name, request)
    end
  end
  if batch.count > 0 then redis.call('HSET', P .. 'batches:' .. name, id, cjson.encode(batch)) end
  return more and 1 or 0`,
);

/** Moves pooled requests into a new batch, until the pool is empty or the batch is full. */
export async function gatherBatch(store: Store, name: string, most: { count: number; bytes: number }): Promise<void> {
  const id = crypto.randomUUID();
  while (await store.run(GATHER, name, id, most.count, most.bytes));
}

export async function openBatches(store: Store, name: string): Promise<OpenBatch[]> {
  const stored = await store.send((redis) => redis.hvals(store.key(`batches:${name}`)));
  return stored.map((json): OpenBatch => JSON.parse(json)).sort((a, b) => a.at - b.at);
}

const ADVANCE = script(
  'always',
  /* lua */ `
  local name, id, from, count, to, found, operation = unpack(ARGV)
  if isResent(operation) then return 1 end
  local stored = redis.call('HGET', P .. 'batches:' .. name, id)
  local batch = stored and cjson.decode(stored)
  if not batch or batch.state ~= from or batch.count ~= tonumber(count) then return 0 end
  if to == 'sent' then redis.call('HINCRBY', P .. 'backlog:' .. name, 'batchesSent', 1) end
  for field, value in pairs(cjson.decode(found)) do batch[field] = value end
  remember(operation)
  batch.state, batch.at = to, now()
  redis.call('HSET', P .. 'batches:' .. name, id, cjson.encode(batch))
  return 1`,
);

/** False if someone else has moved the batch on, so that two stewards never both create it. */
export async function advanceBatch(
  store: Store,
  name: string,
  batch: OpenBatch,
  to: OpenBatch['state'],
  found: Pick<OpenBatch, 'apiId' | 'guessed'> = {},
): Promise<boolean> {
  return (
    (await store.run(
      ADVANCE,
      name,
      batch.id,
      batch.state,
      batch.count,
      to,
      JSON.stringify(found),
      crypto.randomUUID(),
    )) === 1
  );
}

const KNOW = script(
  'always',
  /* lua */ `
  local KEPT_MS = 30 * 24 * 3600 * 1000
  redis.call('ZADD', P .. 'batch-ids', now(), ARGV[1])
  redis.call('ZREMRANGEBYSCORE', P .. 'batch-ids', '-inf', now() - KEPT_MS)
  redis.call('PEXPIRE', P .. 'batch-ids', KEPT_MS)`,
);

/** Only once the batch is recorded as its owner's: from then on, no search finds it. */
export async function knowBatch(store: Store, apiId: string): Promise<void> {
  await store.run(KNOW, apiId);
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
  const read = (start: number, end: number): Promise<(Buffer | null)[]> =>
    store.send((redis) => redis.hmgetBuffer(store.key(`requests:${name}`), ...ids.slice(start, end)));
  const bodies = await resolveEach(store, await readInPages(0, ids.length, read, (body) => body?.length));
  return ids.map((id, index) => [id, bodies[index] ?? Buffer.alloc(0)]);
}

const DROP_BODIES = script('always', /* lua */ `${DROP_BODY} for i = 2, #ARGV do dropBody(ARGV[1], ARGV[i]) end`);

export async function dropBodies(store: Store, name: string, ids: string[]): Promise<void> {
  await store.run(DROP_BODIES, name, ...ids);
}

const DELIVER = script(
  'always',
  /* lua */ `${SETTLE_CALL}${DROP_BODY}
  for i = 2, #ARGV, 3 do
    local request, settlement, answer = ARGV[i], ARGV[i + 1], ARGV[i + 2]
    dropBody(ARGV[1], request)
    if settlement == '' then chargeToRun(request) end
    local reservation = settlement == '' and settle(request, 0, math.huge) or settlement ~= '' and settleCall(request, settlement)
    local run = reservation and load(reservation.run)
    if run and redis.call('HGET', run.key, 'request') == request then
      redis.call('HSET', run.key, 'answer', answer)
      wake(run)
    end
  end`,
);

export interface Delivery {
  request: string;
  /** Without one, the call counts as lost, at its worst case, for its run's limit too. */
  settlement?: Settlement;
  answer: Answer;
}

/** Settles each request, and wakes its run if that still waits for it. One that is already settled is passed over. */
export async function deliver(store: Store, name: string, deliveries: Delivery[]): Promise<void> {
  const fields: string[] = [];
  let chars = 0;
  for (const [index, { request, settlement, answer }] of deliveries.entries()) {
    const json = stringify(answer);
    fields.push(request, settlement ? encodeSettlement(settlement) : '', json);
    chars += json.length;
    if (chars < PIECE_BYTES && index < deliveries.length - 1) continue;
    await store.run(DELIVER, name, ...fields.splice(0));
    chars = 0;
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
