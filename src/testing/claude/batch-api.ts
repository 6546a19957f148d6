import type { IncomingMessage } from 'node:http';
import { z } from 'zod';
import { errorBody, Rejection } from './api-error.ts';
import { type BatchResult, type BatchSettings, batchOptionsSchema, SeenBatch } from './batch.ts';
import { randomId } from './blocks.ts';
import type { Exchange } from './exchange.ts';
import type { Message } from './message.ts';
import { asRequestBody, conform, jsonObject, parseJson, type RequestBody } from './request.ts';
import { fail, isMessageTurn, type MessageTurn, type Turn } from './turns.ts';

export const BATCHES_PATH = '/v1/messages/batches';

const createRequest = z.strictObject({
  requests: z
    .array(
      z.strictObject({
        custom_id: z.string().regex(/^[a-zA-Z0-9_-]{1,64}$/, "String should match pattern '^[a-zA-Z0-9_-]{1,64}$'"),
        params: jsonObject,
      }),
    )
    .min(1, 'at least one request is required'),
});

interface Answerer {
  /** Checks a request and plays its turn, as a live call would. */
  answer(body: RequestBody, request: IncomingMessage, readsCache: boolean): Promise<{ turn: Turn; message?: Message }>;
  /** Records what was thrown at a request, and gives the fault that says so. */
  refuse(error: unknown): ReturnType<typeof fail>;
}

/** The Message Batches endpoints. */
export class BatchApi {
  readonly batches: SeenBatch[] = [];
  settings: BatchSettings = batchOptionsSchema.parse({});
  readonly #answerer: Answerer;
  #hitsDue = 0;

  constructor(answerer: Answerer) {
    this.#answerer = answerer;
  }

  async handle(request: IncomingMessage, text: string, exchange: Exchange): Promise<void> {
    const { origin, pathname, searchParams } = new URL(request.url ?? '', `http://${request.headers.host}`);
    const [id, ...action] = pathname.slice(BATCHES_PATH.length + 1).split('/');
    if (!id && request.method === 'POST') return this.#create(request, text, exchange, origin);
    if (!id && request.method === 'GET') return exchange.sendJson(this.#list(searchParams, origin));

    const batch = this.batches.find((each) => each.id === id);
    if (!batch) return exchange.sendFault(fail(404, { message: `There is no message batch ${id}.` }));
    switch (`${request.method} /${action.join('/')}`) {
      case 'GET /':
        batch.polls.push(Date.now());
        return exchange.sendJson(batch.describe(origin));
      case 'POST /cancel':
        batch.cancel();
        return exchange.sendJson(batch.describe(origin));
      case 'GET /results':
        if (batch.status !== 'ended') throw new Rejection(`Message batch ${id} has not ended, and has no results.`);
        return exchange.sendJson(resultLines(batch), 200, { 'content-type': 'application/x-jsonl' });
      default:
        return exchange.sendFault(
          fail(404, { message: `The fake Claude does not serve ${request.method} ${pathname}.` }),
        );
    }
  }

  async #create(request: IncomingMessage, text: string, exchange: Exchange, origin: string): Promise<void> {
    const { settings } = this;
    const { requests } = conform(createRequest, parseJson(text));
    if (requests.length > settings.maxRequests) {
      throw new Rejection(`requests: at most ${settings.maxRequests} requests are allowed`);
    }
    if (new Set(requests.map(({ custom_id }) => custom_id)).size < requests.length) {
      throw new Rejection('requests: custom_id must be unique within a batch');
    }
    const { turn, accepted } = settings.createFaults.shift() ?? {};
    const fault = turn as Exclude<Turn, MessageTurn> | undefined;
    if (fault && !accepted) return exchange.sendFault(fault);

    const members = requests.map(({ custom_id, params }) => ({ customId: custom_id, body: params as RequestBody }));
    const batch = new SeenBatch(members, settings, (body) => this.#answer(body, request, settings.cacheHitRate));
    this.batches.push(batch);
    return fault ? exchange.sendFault(fault) : exchange.sendJson(batch.describe(origin));
  }

  /** Parameters are checked only now, so a bad request is an `errored` line. */
  async #answer(params: RequestBody, request: IncomingMessage, hitRate: number): Promise<BatchResult> {
    // Hits are dealt out evenly, so that a bill is the same each time.
    this.#hitsDue += hitRate;
    const readsCache = this.#hitsDue >= 1;
    if (readsCache) this.#hitsDue -= 1;
    try {
      const { turn, message } = await this.#answerer.answer(asBatchedBody(params), request, readsCache);
      if (!message || !isMessageTurn(turn) || turn.broken) return errored(turn.kind === 'fail' ? turn : fail(500));
      const usage = message.usage && { ...message.usage, service_tier: 'batch' };
      return { type: 'succeeded', message: { ...message, usage } };
    } catch (error) {
      return errored(this.#answerer.refuse(error));
    }
  }

  #list(query: URLSearchParams, origin: string): object {
    const limit = conform(z.int().min(1).max(1000), Number(query.get('limit') ?? 20), 'limit');
    const newestFirst = this.batches.toReversed();
    const placeOf = (cursor: string) => newestFirst.findIndex(({ id }) => id === query.get(cursor));
    const backwards = placeOf('before_id') >= 0;
    const beyond = backwards ? newestFirst.slice(0, placeOf('before_id')) : newestFirst.slice(placeOf('after_id') + 1);
    const page = backwards ? beyond.slice(-limit) : beyond.slice(0, limit);
    return {
      data: page.map((batch) => batch.describe(origin)),
      has_more: beyond.length > limit,
      first_id: page[0]?.id ?? null,
      last_id: page.at(-1)?.id ?? null,
    };
  }
}

function asBatchedBody(params: RequestBody): RequestBody {
  const body = asRequestBody(params);
  if (body.stream) throw new Rejection('stream: streaming is not supported in a batch');
  if (body.speed) throw new Rejection('speed: not supported in a batch');
  if (body.max_tokens === 0) throw new Rejection('max_tokens: must be at least 1 in a batch');
  return body;
}

function errored(fault: ReturnType<typeof fail>): BatchResult {
  return { type: 'errored', error: fault.body ?? errorBody(fault, randomId('req')) };
}

function resultLines({ requests }: SeenBatch): string {
  return requests
    .map(({ customId, result }) => ({ line: JSON.stringify({ custom_id: customId, result }), place: Math.random() }))
    .sort((a, b) => a.place - b.place)
    .map(({ line }) => `${line}\n`)
    .join('');
}
