import type Anthropic from '@anthropic-ai/sdk';
import type { Answer, Model, Question } from '../loop/model.ts';
import type { ReplyFacts } from '../run/journal.ts';
import { Batches } from './batches.ts';
import { type AnthropicClient, type Carrier, type Receiver, throughClient } from './carrier.ts';
import { measure } from './cost.ts';
import { Direct } from './direct.ts';
import { classifyFault } from './faults.ts';
import { modelFacts } from './models.ts';
import { inApiTerms, isBedrock } from './platforms.ts';
import { requestBody } from './request.ts';
import { ReplyStream } from './stream.ts';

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
  readonly #carrier: Carrier;
  readonly #idleMs: number;

  constructor({ anthropic, apiKey, baseUrl, idleMs = 300_000 }: ClaudeOptions) {
    this.#idleMs = idleMs;
    if (anthropic) {
      this.#client = anthropic;
      this.#carrier = throughClient(anthropic);
    } else {
      const direct = new Direct(apiKey, baseUrl);
      this.#client = direct.client;
      this.#carrier = direct;
    }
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
        reply: { content: stream.finish(), stopDetails, atCeiling: maxTokens === ceiling, ...facts() },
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
    await this.#carrier.close?.();
  }

  async #send(question: Question, stream: ReplyStream, signal: AbortSignal): Promise<void> {
    const receiver: Receiver = {
      onHeaders: (headers) => question.onHeaders?.(headers, 200),
      onChunk(chunk) {
        idle.refresh();
        stream.write(chunk);
      },
    };
    const sending = this.#carrier.send(requestBody(question), receiver, question);
    let aborted = false;
    const abort = (): void => {
      aborted = true;
      sending.abort();
    };
    const idle = setTimeout(abort, this.#idleMs);
    signal.addEventListener('abort', abort);
    try {
      await sending.done;
    } catch (error) {
      // It has been paid for, whatever became of the connection afterwards.
      if (stream.isWhole) return;
      const { headers, status } = error as { headers?: Headers; status?: number };
      if (headers) question.onHeaders?.(headers, status);
      throw aborted ? new Error(`The stream was silent for ${this.#idleMs} ms`) : error;
    } finally {
      clearTimeout(idle);
      signal.removeEventListener('abort', abort);
    }
  }
}
