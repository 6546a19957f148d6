import type { AnthropicClient } from './carrier.ts';
import { classifyFault } from './faults.ts';
import { countPages, pdfsIn } from './pdf.ts';
import { inApiTerms } from './platforms.ts';

// The API calls its count an estimate.
const MARGIN = 1.05;
// A page is also read as an image, so a host that counts less than this has passed over the file.
const FEWEST_TOKENS_A_PAGE = 50;
const TIMEOUT_MS = 60_000;

export type Count =
  | { kind: 'counted'; tokens: number }
  /** The message has no PDF, or this host will never count it. */
  | { kind: 'uncounted' }
  | { kind: 'try_later'; message: string };

const UNCOUNTED: Count = { kind: 'uncounted' };

/** Asks the free `count_tokens` how long the PDFs of a message are. */
export class PdfCounter {
  readonly #client: AnthropicClient;
  // A step that waits for money is run again many times, with the same messages.
  readonly #known = new WeakMap<Buffer, { model: string; count: Count }>();

  constructor(client: AnthropicClient) {
    this.#client = client;
  }

  async count(message: Buffer, model: string, signal: AbortSignal): Promise<Count> {
    const known = this.#known.get(message);
    if (known?.model === model) return known.count;
    const count = await this.#ask(pdfsIn(message), model, signal);
    if (count.kind !== 'try_later') this.#known.set(message, { model, count });
    return count;
  }

  /** Sends the PDFs alone, since the endpoint refuses a request that has server tools or linked media. */
  async #ask(pdfs: string[], model: string, signal: AbortSignal): Promise<Count> {
    const { messages } = this.#client;
    if (pdfs.length === 0 || !messages.countTokens) return UNCOUNTED;
    const content = pdfs.map((data) => ({
      type: 'document',
      source: { type: 'base64', media_type: 'application/pdf', data },
    }));
    const params = { model, messages: [{ role: 'user', content }] };
    const options = { maxRetries: 0, timeout: TIMEOUT_MS, signal };
    try {
      const { input_tokens: tokens } = await messages.countTokens(params as never, options as never);
      const pages = pdfs.reduce((sum, data) => sum + (countPages(data) ?? 1), 0);
      return tokens >= pages * FEWEST_TOKENS_A_PAGE
        ? { kind: 'counted', tokens: Math.ceil(tokens * MARGIN) }
        : UNCOUNTED;
    } catch (error) {
      const fault = classifyFault(inApiTerms(error), model);
      const passes = fault.kind === 'transient' || fault.kind === 'rate_limited';
      return passes ? { kind: 'try_later', message: `A PDF could not be counted. ${fault.message}` } : UNCOUNTED;
    }
  }
}
