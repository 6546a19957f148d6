import type Anthropic from '@anthropic-ai/sdk';
import type { Answer, Model, ModelFault, Question } from '../loop/model.ts';
import { Batches } from './batches.ts';
import { billOf, unseenUsdOf } from './billing.ts';
import { boundCost, mayUseServerTools } from './bound.ts';
import { type AnthropicClient, type Carrier, type Receiver, throughClient } from './carrier.ts';
import { PdfCounter } from './counter.ts';
import { Direct } from './direct.ts';
import { classifyFault } from './faults.ts';
import { modelFacts } from './models.ts';
import { inApiTerms, isBedrock } from './platforms.ts';
import { requestBody } from './request.ts';
import { ServerPasses } from './server-passes.ts';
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

/** Cuts a stream before its server tools' next pass, which its budget would not cover. */
class OverBudget extends Error {}

/** Claude over HTTP. The SDK supplies credentials, headers and errors; the body and the events are handled here. */
export class Claude implements Model {
  readonly pdfCounter: PdfCounter;
  readonly #carrier: Carrier;
  readonly #idleMs: number;

  constructor({ anthropic, apiKey, baseUrl, idleMs = 300_000 }: ClaudeOptions) {
    this.#idleMs = idleMs;
    this.#carrier = anthropic ? throughClient(anthropic) : new Direct(apiKey, baseUrl);
    this.pdfCounter = new PdfCounter(this.#carrier.client);
  }

  async ask(question: Question, signal: AbortSignal): Promise<Answer> {
    if (signal.aborted) return { kind: 'interrupted' };
    const ceiling = modelFacts(question.model)?.maxOutput ?? Number.POSITIVE_INFINITY;
    const asked = question.maxTokens > ceiling ? { ...question, maxTokens: ceiling } : question;
    const stream = new ReplyStream(mayUseServerTools(asked) ? new ServerPasses(asked, boundCost(asked)) : undefined);
    const started = performance.now();
    const elapsedMs = (): number => Math.round(performance.now() - started);

    try {
      await this.#send(asked, stream, signal);
      const own = { content: stream.finish(), stopDetails: stream.stopDetails, atCeiling: asked.maxTokens === ceiling };
      return { kind: 'reply', reply: Object.assign(own, billOf(stream, asked, elapsedMs())) };
    } catch (error) {
      const fault = faultOf(error, asked, signal);
      // A request that we aborted may have been read, and billed, before any of its answer came.
      if (stream.model === undefined)
        return signal.aborted ? { ...fault, unseenUsd: boundCost(asked).inputUsd } : fault;
      const partial = billOf(stream, asked, elapsedMs());
      const neededUsd = stream.passes?.neededUsd;
      return { ...fault, partial, unseenUsd: unseenUsdOf(stream, asked, partial.ms), neededUsd };
    }
  }

  /** Nothing, where the client's platform has no Message Batches. */
  get batches(): Batches | undefined {
    const client = this.#carrier.client as Anthropic;
    return client.messages.batches && !isBedrock(client) ? new Batches(client) : undefined;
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
        // A reply that has come to its end is kept, since it has been paid for.
        if (stream.passes?.neededUsd && !stream.stopReason) throw new OverBudget();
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

function faultOf(error: unknown, { model }: Question, signal: AbortSignal): ModelFault {
  if (signal.aborted) return { kind: 'interrupted' };
  // The limits then decide whether the call can be made again with more.
  return error instanceof OverBudget ? { kind: 'continue' } : classifyFault(inApiTerms(error), model);
}
