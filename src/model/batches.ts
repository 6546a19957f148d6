import type Anthropic from '@anthropic-ai/sdk';
import type { Price } from '../agent/agent.ts';
import type { Answer, ModelReply } from '../loop/model.ts';
import type { Block } from '../run/content.ts';
import { type ApiUsage, measure } from './cost.ts';
import { classifyFault } from './faults.ts';
import { modelFacts } from './models.ts';

export const BATCH_DISCOUNT = 0.5;

// The steward waits for each call, and meanwhile cannot mind a deadline.
const BRIEF = { maxRetries: 0, timeout: 30_000 };
const LONGEST_DOWNLOAD_MS = 10 * 60_000;

type Api = Anthropic['messages']['batches'];

/** The Message Batches API. Nothing is retried here: a create that was sent twice would be billed twice. */
export class Batches {
  readonly #api: Api;

  constructor(api: Api) {
    this.#api = api;
  }

  /** Each of `requests` is an id and the JSON of its parameters. */
  async create(requests: [id: string, params: string][], signal: AbortSignal): Promise<string> {
    const body = `{"requests":[${requests.map(([id, params]) => `{"custom_id":"${id}","params":${params}}`).join()}]}`;
    const options = { body, headers: { 'content-type': 'application/json' }, maxRetries: 0, signal };
    return (await this.#api.create({ requests: [] }, options)).id;
  }

  /** A batch has no label, so one whose answer was lost can be known only by its size and time. */
  async find(count: number, since: number, signal: AbortSignal): Promise<string[]> {
    const found: string[] = [];
    for await (const batch of this.#api.list({ limit: 100 }, { ...BRIEF, signal })) {
      if (Date.parse(batch.created_at) < since) break;
      if (Object.values(batch.request_counts).reduce((sum, each) => sum + each, 0) === count) found.push(batch.id);
    }
    return found;
  }

  async hasEnded(id: string, signal: AbortSignal): Promise<boolean> {
    return (await this.#api.retrieve(id, {}, { ...BRIEF, signal })).processing_status === 'ended';
  }

  async cancel(id: string, signal: AbortSignal): Promise<void> {
    await this.#api.cancel(id, {}, { ...BRIEF, signal });
  }

  /** In any order. `model` and `price` are the agent's, for a reply whose model has no published price. */
  async *results(
    id: string,
    asked: { model: string; price?: Price },
    signal: AbortSignal,
  ): AsyncGenerator<[string, Answer]> {
    const options = { maxRetries: 0, signal: AbortSignal.any([signal, AbortSignal.timeout(LONGEST_DOWNLOAD_MS)]) };
    for await (const { custom_id, result } of await this.#api.results(id, {}, options)) {
      if (result.type === 'succeeded') yield [custom_id, { kind: 'reply', reply: toReply(result.message, asked) }];
      else if (result.type === 'errored')
        yield [custom_id, classifyFault({ type: result.error.error.type, error: result.error }, asked.model)];
      else yield [custom_id, { kind: 'continue' }]; // cancelled or expired, and not billed
    }
  }
}

function toReply(message: Anthropic.Message, asked: { model: string; price?: Price }): ModelReply {
  return {
    model: message.model,
    stopReason: message.stop_reason,
    stopDetails: message.stop_details,
    container: message.container ?? undefined,
    content: message.content as unknown as Block[],
    ...measure(message.usage as ApiUsage, message.model, asked, BATCH_DISCOUNT),
    ms: 0,
    atCeiling: message.usage.output_tokens === modelFacts(message.model)?.maxOutput,
  };
}
