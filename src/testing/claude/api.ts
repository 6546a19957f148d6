import type { IncomingMessage, ServerResponse } from 'node:http';
import { Rejection } from './api-error.ts';
import { BATCHES_PATH, BatchApi } from './batch-api.ts';
import { PromptCache } from './cache.ts';
import { Exchange, type Outcome } from './exchange.ts';
import { type Asked, composeReply, type Message } from './message.ts';
import { describeModel, findModel, type Model, type ModelOptions } from './models.ts';
import { RateLimiter, type RateLimitOptions } from './rate-limits.ts';
import { asPromptBody, asRequestBody, extraInput, type PromptBody, parseJson, type RequestBody } from './request.ts';
import { checkCountable, checkLimits, checkPrompt } from './rules/check-prompt.ts';
import { type Cue, ScriptPlayer } from './script.ts';
import { Sent } from './sent.ts';
import { fail, isMessageTurn, reply, type Turn, type TurnOf } from './turns.ts';

const MOST_BODY_BYTES = 128 * 1024 * 1024;
const PROBE_ANSWER = reply({ content: 'Hello there.', thinking: false });

export interface SeenRequest extends Outcome {
  body: RequestBody;
  /** When it arrived, in milliseconds since the epoch. */
  at: number;
  /** Whether `max_tokens` was at most 1, so that the script was not used. */
  probe: boolean;
}

/** A 404 that the test asked for, and so no fault of the request. */
class Retired extends Rejection {}

/** The endpoints, and all that they remember. */
export class FakeApi {
  readonly requests: SeenRequest[] = [];
  readonly rejected: string[] = [];
  readonly retired = new Set<string>();
  readonly batchApi = new BatchApi({
    answer: (body, request, readsCache) => this.#answerBatched(this.#accept(body, request), readsCache),
    refuse: (error) => this.#refuse(error),
  });
  player = new ScriptPlayer([]);
  /** With a `model`, it answers for that one only, as when the key may not use it. */
  outage?: { turn: Turn; model?: string };
  readonly #sent = new Sent();
  readonly #cache: PromptCache;
  readonly #limiter: RateLimiter;
  readonly #options: ModelOptions;

  constructor(options: ModelOptions & { cacheTtlMs?: number; rateLimits?: RateLimitOptions }) {
    this.#options = options;
    this.#limiter = new RateLimiter(options.rateLimits);
    this.#cache = new PromptCache(options.cacheTtlMs);
  }

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const seen: SeenRequest = { body: {} as RequestBody, status: 0, at: Date.now(), probe: false };
    const exchange = new Exchange(response, seen);
    try {
      await this.#route(request, exchange, seen);
    } catch (error) {
      if (response.headersSent) return void response.destroy();
      await exchange.sendFault(this.#refuse(error));
    }
  }

  #refuse(error: unknown): TurnOf<'fail'> {
    if (!(error instanceof Rejection))
      return fail(400, { message: `The fake Claude could not answer. ${String(error)}` });
    if (!(error instanceof Retired)) this.rejected.push(error.message);
    return fail(error.status, { message: error.message });
  }

  async #route(request: IncomingMessage, exchange: Exchange, seen: SeenRequest): Promise<void> {
    const route = `${request.method} ${request.url?.split('?')[0]}`;
    const batched = request.url?.startsWith(BATCHES_PATH);
    const text = await readBody(request, batched ? this.batchApi.settings.maxBytes : MOST_BODY_BYTES);
    if (route === 'POST /v1/messages') return this.#createMessage(request, text, exchange, seen);

    const modelId = /^GET \/v1\/models\/([^/]+)$/.exec(route)?.[1];
    if (!modelId && !batched && route !== 'POST /v1/messages/count_tokens') {
      return exchange.sendFault(fail(404, { message: `The fake Claude does not serve ${route}.` }));
    }
    checkKey(request);
    const outage = this.#outageFor();
    if (outage && !isMessageTurn(outage)) return exchange.sendFault(outage);
    if (batched) return this.batchApi.handle(request, withinLimit(text), exchange);
    if (modelId) return exchange.sendJson(describeModel(this.#model(decodeURIComponent(modelId))));

    const body = asPromptBody(parseJson(withinLimit(text)));
    checkBetas(request, body);
    checkCountable(body);
    exchange.sendJson({ input_tokens: checkPrompt(body, this.#model(body.model), this.#sent).tokens });
  }

  async #createMessage(
    request: IncomingMessage,
    text: string | undefined,
    exchange: Exchange,
    seen: SeenRequest,
  ): Promise<void> {
    seen.at = Date.now();
    this.requests.push(seen);
    seen.body = parseJson(withinLimit(text)) as RequestBody;
    checkKey(request);
    const body = asRequestBody(seen.body);
    seen.probe = body.max_tokens <= 1;
    await this.#answer(this.#accept(body, request), exchange, seen);
  }

  /** Throws a Rejection if the API would not answer this request, whether live or in a batch. */
  #accept(body: RequestBody, request: IncomingMessage): Asked {
    checkBetas(request, body);
    const model = this.#model(body.model);
    const prompt = checkPrompt(body, model, this.#sent);
    checkLimits(body, prompt, model);
    return { body, prompt, model };
  }

  async #answer(asked: Asked, exchange: Exchange, seen: SeenRequest): Promise<void> {
    const { body, prompt, model } = asked;
    const cached = this.#cache.lookUp(body, prompt, model);
    const { headers, refusal } = this.#limiter.admit(model.id, cached.usage);
    exchange.addHeaders(headers);
    if (refusal) return exchange.sendFault(refusal);
    const unscripted = this.#outageFor(model.id) ?? (seen.probe ? PROBE_ANSWER : undefined);
    const { turn, served }: Cue = unscripted ? { turn: unscripted } : await this.player.next(body, prompt);

    if (turn.kind === 'raw') {
      this.#sent.noteRaw(turn.body, prompt);
      served?.([]);
    }
    if (!isMessageTurn(turn)) return exchange.sendFault(turn);

    const composed = composeReply(turn, asked, cached.usage);
    const { content, stop_reason, usage } = composed.message;
    this.#sent.noteReply(content, stop_reason, prompt);
    served?.(content);
    seen.usage = usage;
    if (body.stream) await exchange.sendStream(composed, turn, cached.write);
    else await exchange.sendWhole(composed, turn, cached.write);
    this.#limiter.countOutput(model.id, usage?.output_tokens ?? 0);
  }

  async #answerBatched(asked: Asked, readsCache: boolean): Promise<{ turn: Turn; message?: Message }> {
    const { body, prompt, model } = asked;
    const { turn, served } = await this.player.next(body, prompt);
    if (!isMessageTurn(turn)) return { turn };

    const cached = this.#cache.lookUp(body, prompt, model, readsCache);
    const { message } = composeReply(turn, asked, cached.usage);
    this.#sent.noteReply(message.content, message.stop_reason, prompt);
    served?.(message.content);
    cached.write();
    return { turn, message };
  }

  #outageFor(model?: string): Turn | undefined {
    return !this.outage?.model || this.outage.model === model ? this.outage?.turn : undefined;
  }

  #model(id: string): Model {
    if (this.retired.has(id)) throw new Retired(`model: ${id}`, 404);
    const model = findModel(id, this.#options);
    if (!model) throw new Rejection(`model: ${id}`, 404);
    return model;
  }
}

/** Undefined if too large. Such a body is still read to its end, or the client would not see the answer. */
async function readBody(request: IncomingMessage, mostBytes: number): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes <= mostBytes) chunks.push(chunk);
  }
  return bytes <= mostBytes ? Buffer.concat(chunks).toString() : undefined;
}

function withinLimit(text: string | undefined): string {
  if (text === undefined) throw new Rejection('Request exceeds the maximum size', 413);
  return text;
}

function checkKey({ headers }: IncomingMessage): void {
  if (headers['x-api-key'] || /^Bearer \S/i.test(headers.authorization ?? '')) return;
  throw new Rejection('x-api-key header is required', 401);
}

function checkBetas({ headers }: IncomingMessage, body: PromptBody): void {
  if (body.context_management && !headers['anthropic-beta']) throw extraInput('context_management');
}
