import { setImmediate as breathe } from 'node:timers/promises';
import { z } from 'zod';
import { randomId } from './blocks.ts';
import type { Message, Usage } from './message.ts';
import type { RequestBody } from './request.ts';
import { turnSchema } from './turns.ts';

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const share = z.number().min(0).max(1);
const ms = z.union([z.number().nonnegative(), z.literal(Infinity)]);

export const batchOptionsSchema = z.strictObject({
  /** How long a batch takes. With `Infinity` it waits for its `end()`, a cancel or its expiry. */
  endAfterMs: ms.default(0),
  expireAfterMs: z.number().nonnegative().max(LONGEST_TIMER_MS).default(86_400_000),
  /** How long a batch stays `canceling`. */
  cancelMs: ms.default(0),
  /** The share of its requests that a batch has answered when it is cancelled or expires. */
  doneShare: share.default(0),
  /** The share of requests that may read the prompt cache. */
  cacheHitRate: share.default(0.65),
  maxRequests: z.int().positive().default(100_000),
  maxBytes: z.int().positive().default(256_000_000),
  /** Each valid create takes the next of these in place of its answer. With `accepted`, the batch runs all the same. */
  createFaults: z
    .array(
      z.strictObject({
        turn: turnSchema.refine(({ kind }) => kind !== 'reply' && kind !== 'replay', 'Expected a fault, not a reply'),
        accepted: z.boolean().optional(),
      }),
    )
    .default([]),
});

export type BatchOptions = z.input<typeof batchOptionsSchema>;
export type BatchSettings = z.output<typeof batchOptionsSchema>;

export type BatchResult =
  { type: 'succeeded'; message: Message } | { type: 'errored'; error: unknown } | { type: 'canceled' | 'expired' };

interface BatchedRequest {
  customId: string;
  body: RequestBody;
  /** Every request has one once the batch has ended. */
  result?: BatchResult;
  usage?: Usage;
}

/** One Message Batch. Times are in milliseconds since the epoch. */
export class SeenBatch {
  readonly id = randomId('msgbatch');
  readonly at = Date.now();
  readonly requests: BatchedRequest[];
  /** When it was asked about. */
  readonly polls: number[] = [];
  status: 'in_progress' | 'canceling' | 'ended' = 'in_progress';
  cancelledAt?: number;
  endedAt?: number;
  readonly #settings: BatchSettings;
  readonly #answer: (body: RequestBody) => Promise<BatchResult>;
  #timer?: NodeJS.Timeout;
  #ending?: Promise<void>;

  constructor(
    requests: BatchedRequest[],
    settings: BatchSettings,
    answer: (body: RequestBody) => Promise<BatchResult>,
  ) {
    this.requests = requests;
    this.#settings = settings;
    this.#answer = answer;
    if (settings.endAfterMs <= settings.expireAfterMs) this.#after(settings.endAfterMs, () => this.end());
    else this.#after(settings.expireAfterMs, () => this.end('expired'));
  }

  /** Ends it now. If it was cancelled, or with `'expired'`, only `doneShare` of its requests are answered. */
  end(early: 'expired' | 'canceled' | undefined = this.cancelledAt ? 'canceled' : undefined): Promise<void> {
    this.stop();
    this.#ending ??= this.#answerAll(early);
    return this.#ending;
  }

  cancel(): void {
    if (this.status !== 'in_progress') return;
    this.status = 'canceling';
    this.cancelledAt = Date.now();
    this.#after(this.#settings.cancelMs, () => this.end());
  }

  /** It will no longer end by itself. */
  stop(): void {
    clearTimeout(this.#timer);
  }

  /** As the API shows it. */
  describe(origin: string): object {
    const ended = this.status === 'ended';
    const counts = { processing: ended ? 0 : this.requests.length, succeeded: 0, errored: 0, canceled: 0, expired: 0 };
    if (ended) for (const { result } of this.requests) if (result) counts[result.type] += 1;
    const time = (at?: number) => (at ? new Date(at).toISOString().replace('Z', '000+00:00') : null);
    return {
      id: this.id,
      type: 'message_batch',
      processing_status: this.status,
      request_counts: counts,
      ended_at: time(this.endedAt),
      created_at: time(this.at),
      expires_at: time(this.at + this.#settings.expireAfterMs),
      archived_at: null,
      cancel_initiated_at: time(this.cancelledAt),
      results_url: ended ? `${origin}/v1/messages/batches/${this.id}/results` : null,
    };
  }

  #after(delayMs: number, act: () => void): void {
    this.stop();
    if (delayMs <= LONGEST_TIMER_MS) this.#timer = setTimeout(act, delayMs).unref();
  }

  async #answerAll(early?: 'expired' | 'canceled'): Promise<void> {
    const done = Math.round(this.requests.length * this.#settings.doneShare);
    for (const [index, request] of this.requests.entries()) {
      request.result = early && index >= done ? { type: early } : await this.#answer(request.body);
      if (request.result.type === 'succeeded') request.usage = request.result.message.usage;
      if (index % 100 === 99) await breathe(); // other requests are served meanwhile
    }
    this.status = 'ended';
    this.endedAt = Date.now();
  }
}
