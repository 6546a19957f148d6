import { z } from 'zod';
import type { InputUsage } from './cache.ts';
import { fail, type TurnOf } from './turns.ts';

/** Each figure is for a minute, and for each model. One that is left out is not limited, and has no headers. */
export interface RateLimitOptions {
  requests?: number;
  /** Cache reads do not count. */
  inputTokens?: number;
  outputTokens?: number;
  /** A bucket holds a second's allowance, not a minute's. Default: false. */
  bySecond?: boolean;
}

const perMinute = z.int().positive().optional();
export const rateLimitsSchema = z.strictObject({
  requests: perMinute,
  inputTokens: perMinute,
  outputTokens: perMinute,
  bySecond: z.boolean().optional(),
});

const HEADER_NAMES = { requests: 'requests', inputTokens: 'input-tokens', outputTokens: 'output-tokens' } as const;
type Limited = keyof typeof HEADER_NAMES;

/** The account's token buckets. */
export class RateLimiter {
  readonly #options: RateLimitOptions;
  readonly #models = new Map<string, Map<Limited, Bucket>>();

  constructor(options: RateLimitOptions = {}) {
    this.#options = options;
  }

  /** Takes a request and its input, or refuses it. Output is counted later, so it needs only a bucket that is not empty. */
  admit(model: string, usage: InputUsage): { headers: Record<string, string>; refusal?: TurnOf<'fail'> } {
    const buckets = [...this.#buckets(model)];
    const needs = { requests: 1, inputTokens: usage.input_tokens + usage.cache_creation_input_tokens, outputTokens: 1 };
    const waitMs = Math.max(0, ...buckets.map(([name, bucket]) => bucket.msUntil(needs[name])));
    if (waitMs === 0) for (const [name, bucket] of buckets) if (name !== 'outputTokens') bucket.take(needs[name]);

    const headers = Object.fromEntries(buckets.flatMap(([name, bucket]) => headersOf(name, bucket)));
    if (waitMs === 0) return { headers };
    return { headers, refusal: fail(429, { headers: { 'retry-after': String(Math.ceil(waitMs / 1000)) } }) };
  }

  countOutput(model: string, tokens: number): void {
    this.#buckets(model).get('outputTokens')?.take(tokens);
  }

  #buckets(model: string): Map<Limited, Bucket> {
    const known = this.#models.get(model);
    if (known) return known;
    const buckets = new Map<Limited, Bucket>();
    for (const name of Object.keys(HEADER_NAMES) as Limited[]) {
      const limit = this.#options[name];
      if (limit) buckets.set(name, new Bucket(limit, this.#options.bySecond ? Math.max(limit / 60, 1) : limit));
    }
    this.#models.set(model, buckets);
    return buckets;
  }
}

function headersOf(name: Limited, bucket: Bucket): [string, string][] {
  const prefix = `anthropic-ratelimit-${HEADER_NAMES[name]}`;
  const level = Math.max(bucket.level, 0);
  const fullAt = Math.ceil((Date.now() + bucket.msUntil(Number.POSITIVE_INFINITY)) / 1000) * 1000;
  return [
    [`${prefix}-limit`, String(bucket.perMinute)],
    [`${prefix}-remaining`, String(name === 'requests' ? Math.floor(level) : Math.round(level / 1000) * 1000)],
    [`${prefix}-reset`, new Date(fullAt).toISOString().replace('.000', '')],
  ];
}

class Bucket {
  readonly perMinute: number;
  readonly #size: number;
  #level: number;
  #at = performance.now();

  constructor(perMinute: number, size: number) {
    this.perMinute = perMinute;
    this.#size = size;
    this.#level = size;
  }

  get level(): number {
    return Math.min(this.#level + ((performance.now() - this.#at) * this.perMinute) / 60_000, this.#size);
  }

  /** More than the bucket holds can be taken when it is full, and leaves a debt. */
  msUntil(amount: number): number {
    return (Math.max(Math.min(amount, this.#size) - this.level, 0) * 60_000) / this.perMinute;
  }

  take(amount: number): void {
    this.#level = this.level - amount;
    this.#at = performance.now();
  }
}
