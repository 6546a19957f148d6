import Anthropic from '@anthropic-ai/sdk';
import type { Answer, Model, Question } from '../loop/ports.ts';
import { StepherdError } from '../run/errors.ts';
import type { ReplyFacts } from '../run/journal.ts';
import { Batches } from './batches.ts';
import { measure } from './cost.ts';
import { classifyFault } from './faults.ts';
import { modelFacts } from './models.ts';
import { inApiTerms, isBedrock } from './platforms.ts';
import { requestBody } from './request.ts';
import { ReplyStream } from './stream.ts';
import { Transport } from './transport.ts';

/** The part of an SDK client that is used, so that any copy of the SDK fits, and its Bedrock and Vertex clients. */
export interface AnthropicClient {
  messages: { create(params: never, options: never): { asResponse(): Promise<Response> } };
}

export interface ClaudeOptions {
  /** A client of your own, in place of `apiKey` and `baseUrl`. */
  anthropic?: AnthropicClient;
  /** Default: `ANTHROPIC_API_KEY`. */
  apiKey?: string;
  /** Default: `ANTHROPIC_BASE_URL`, or else the Claude API. */
  baseUrl?: string;
  /** A stream with no bytes for this long is cut and retried. Default: 300,000. */
  idleMs?: number;
}

/** Claude over HTTP. The SDK supplies credentials, headers and errors; the body and the events are handled here. */
export class Claude implements Model {
  readonly #client: AnthropicClient;
  readonly #transport?: Transport;
  readonly #idleMs: number;

  constructor({ anthropic, apiKey, baseUrl, idleMs = 300_000 }: ClaudeOptions) {
    this.#idleMs = idleMs;
    if (anthropic) {
      this.#client = anthropic;
      return;
    }
    this.#transport = new Transport();
    // The SDK sees neither our body nor the reply, so its spans would only be poorer twins of the worker's.
    const client = new Anthropic({ apiKey, baseURL: baseUrl, fetch: this.#transport.fetch, openTelemetry: false });
    if (!client.apiKey && !client.authToken) {
      throw new StepherdError(
        'no_api_key',
        'There is no Claude API key: set ANTHROPIC_API_KEY in the environment or in .env.',
      );
    }
    this.#client = client;
  }

  async ask(question: Question, signal: AbortSignal): Promise<Answer> {
    if (signal.aborted) return { kind: 'interrupted' };
    const ceiling = modelFacts(question.model)?.maxOutput ?? Number.POSITIVE_INFINITY;
    const maxTokens = Math.min(question.maxTokens, ceiling);
    const stream = new ReplyStream();
    const started = performance.now();
    const facts = (): ReplyFacts => ({
      model: stream.model ?? question.model,
      stopReason: stream.stopReason,
      container: stream.container,
      ...measure(stream.usage, stream.model, question),
      ms: Math.round(performance.now() - started),
    });

    try {
      await this.#send({ ...question, maxTokens }, stream, signal);
      const { stopDetails } = stream;
      return {
        kind: 'reply',
        reply: { ...facts(), content: stream.finish(), stopDetails, atCeiling: maxTokens === ceiling },
      };
    } catch (error) {
      const fault = signal.aborted
        ? { kind: 'interrupted' as const }
        : classifyFault(inApiTerms(error), question.model);
      if (stream.model === undefined) return fault;
      const partial = facts();
      // Thinking can be hidden, so time counts too: no model writes a token a millisecond.
      return { ...fault, partial, unreportedTokens: stream.stopReason ? 0 : stream.chars + partial.ms };
    }
  }

  /** Nothing, where the client's platform has no Message Batches. */
  get batches(): Batches | undefined {
    const api = (this.#client as Anthropic).messages.batches;
    return api && !isBedrock(this.#client) ? new Batches(api) : undefined;
  }

  async close(): Promise<void> {
    await this.#transport?.close();
  }

  async #send(question: Question, stream: ReplyStream, signal: AbortSignal): Promise<void> {
    const request = new AbortController();
    const abort = (): void => request.abort();
    const idle = setTimeout(abort, this.#idleMs);
    signal.addEventListener('abort', abort);
    try {
      const body = requestBody(question);
      const params = { model: question.model, max_tokens: question.maxTokens, messages: [], stream: true };
      const options = {
        // The Bedrock and Vertex clients rewrite the body, and can do so only for a string.
        body: this.#transport ? body : body.toString(),
        headers: { 'content-type': 'application/json' },
        maxRetries: 0,
        signal: request.signal,
      };
      const response = await this.#client.messages.create(params as never, options as never).asResponse();
      question.onHeaders?.(response.headers, response.status);
      for await (const chunk of response.body ?? []) {
        idle.refresh();
        stream.write(chunk);
      }
    } catch (error) {
      const { headers, status } = error as { headers?: Headers; status?: number };
      if (headers) question.onHeaders?.(headers, status);
      throw request.signal.aborted ? new Error(`The stream was silent for ${this.#idleMs} ms`) : error;
    } finally {
      clearTimeout(idle);
      signal.removeEventListener('abort', abort);
    }
  }
}
