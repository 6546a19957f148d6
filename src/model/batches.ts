import type Anthropic from '@anthropic-ai/sdk';
import { parseJson } from '../base/json.ts';
import type { Answer, ModelReply } from '../loop/model.ts';
import type { Block } from '../run/content.ts';
import { allInputTokens } from '../run/run.ts';
import { type ApiUsage, type Asked, measure } from './cost.ts';
import { classifyFault } from './faults.ts';
import { modelFacts } from './models.ts';

export const BATCH_DISCOUNT = 0.5;

// The steward waits for each call, and meanwhile cannot mind a deadline.
const BRIEF = { maxRetries: 0, timeout: 30_000 };
const LONGEST_DOWNLOAD_MS = 10 * 60_000;

type ResultLine = Anthropic.Messages.MessageBatchIndividualResponse;

export interface BatchResult {
  request: string;
  answer: Answer;
  /** The length of its line. */
  chars: number;
}

/** The Message Batches API. Nothing is retried here: a create that was sent twice would be billed twice. */
export class Batches {
  readonly #client: Anthropic;
  readonly #api: Anthropic['messages']['batches'];

  constructor(client: Anthropic) {
    this.#client = client;
    this.#api = client.messages.batches;
  }

  /** Each of `requests` is an id and the JSON of its parameters. They stay bytes, which take no room on the heap. */
  async create(requests: [id: string, params: Buffer][], signal: AbortSignal): Promise<string> {
    const parts = requests.flatMap(([id, params], index) => [
      Buffer.from(`${index === 0 ? '' : '},'}{"custom_id":"${id}","params":`),
      params,
    ]);
    const body = Buffer.concat([Buffer.from('{"requests":['), ...parts, Buffer.from('}]}')]);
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
  async *results(id: string, asked: Asked, signal: AbortSignal): AsyncGenerator<BatchResult> {
    const options = { maxRetries: 0, signal: AbortSignal.any([signal, AbortSignal.timeout(LONGEST_DOWNLOAD_MS)]) };
    const { results_url: url } = await this.#api.retrieve(id, {}, options);
    if (!url) throw new Error('the batch has no results yet');
    // The SDK's own reader would round a large whole number in a call's input.
    const response = await this.#client
      .get(url, { ...options, headers: { accept: 'application/binary' } })
      .asResponse();
    for await (const line of linesOf(response)) {
      const { custom_id, result } = parseJson(line) as ResultLine;
      yield { request: custom_id, answer: toAnswer(result, asked), chars: line.length };
    }
  }
}

// Node's readline would also break at the Unicode line separators, which JSON allows inside a text.
async function* linesOf({ body }: Response): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let unfinished = '';
  for await (const chunk of body ?? []) {
    const lines = decoder.decode(chunk, { stream: true }).split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    yield* lines.filter((line) => line.trim());
  }
  if (unfinished.trim()) yield unfinished;
}

function toAnswer(result: ResultLine['result'], asked: Asked): Answer {
  if (result.type === 'succeeded') return { kind: 'reply', reply: toReply(result.message, asked) };
  if (result.type !== 'errored') return { kind: 'continue' }; // cancelled or expired, and not billed
  return classifyFault({ type: result.error.error.type, error: result.error }, asked.model);
}

function toReply(message: Anthropic.Message, asked: Asked): ModelReply {
  const { usage, costUsd } = measure((message.usage ?? {}) as ApiUsage, message.model, asked, BATCH_DISCOUNT);
  const isReported = allInputTokens(usage) > 0 && (usage.output_tokens > 0 || message.content.length === 0);
  return {
    model: message.model,
    stopReason: message.stop_reason,
    stopDetails: message.stop_details,
    container: message.container ?? undefined,
    content: message.content as unknown as Block[],
    usage,
    // A call whose cost is unknown is charged all that it reserved.
    costUsd: isReported ? costUsd : null,
    ms: 0,
    atCeiling: usage.output_tokens === modelFacts(message.model)?.maxOutput,
  };
}
