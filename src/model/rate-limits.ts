/** What the API limits, what its headers say of that, and how much of it a call will use. */
import type { Question, ResponseHeaders } from '../loop/model.ts';
import type { Load, RateLimits } from '../run/load.ts';
import { allInputTokens, type Usage } from '../run/run.ts';
import { boundInput } from './bound.ts';

const LIMITED = ['requests', 'input-tokens', 'output-tokens'].map((name) =>
  ['limit', 'remaining'].map((field) => `anthropic-ratelimit-${name}-${field}`),
);

export function readRateLimits(headers: ResponseHeaders): RateLimits | undefined {
  const limits = LIMITED.map((names) => {
    const [perMinute, remaining] = names.map((name) => Number(headers.get(name) || Number.NaN)) as [number, number];
    return perMinute > 0 && Number.isFinite(perMinute + remaining) ? { perMinute, remaining } : null;
  });
  return limits.some(Boolean) ? limits : undefined;
}

/** Reading the cache is free. */
export function loadOf(usage: Usage): Load {
  return [1, usage.input_tokens + usage.cache_creation_input_tokens, usage.output_tokens];
}

const REPLIES_REMEMBERED = 30;
const UNKNOWN_PDF_TOKENS = 100_000;

/** A running mean, in which the first guess counts as one value. */
class Mean {
  value: number;
  #count = 1;

  constructor(guess: number) {
    this.value = guess;
  }

  add(value: number): void {
    this.#count = Math.min(this.#count + 1, REPLIES_REMEMBERED);
    this.value += (value - this.value) / this.#count;
  }
}

/** Guesses a call's load from an agent's latest replies. */
export class LoadEstimator {
  readonly #tokensPerByte = new Mean(0.3);
  readonly #outputTokens = new Mean(1000);
  /** What a run's first call finds in the cache, and the share of its transcript that a later one does. */
  readonly #sharedTokens = new Mean(0);
  readonly #cachedShare = new Mean(0.5);

  estimate(question: Question): Load {
    const { counted, maxTokens } = question;
    const transcript = counted ? counted.tokens * (1 - this.#cachedShare.value) : -this.#sharedTokens.value;
    const inputTokens = Math.max(uncountedBytes(question) * this.#tokensPerByte.value + transcript, 0);
    return [1, Math.ceil(inputTokens), Math.ceil(Math.min(this.#outputTokens.value, maxTokens))];
  }

  learn(question: Question, usage: Usage): void {
    const counted = question.counted?.tokens ?? 0;
    const tokensPerByte = (allInputTokens(usage) - counted) / Math.max(uncountedBytes(question), 1);
    this.#tokensPerByte.add(Math.min(Math.max(tokensPerByte, 0), 1));
    this.#outputTokens.add(usage.output_tokens);
    if (counted) this.#cachedShare.add(Math.min(usage.cache_read_input_tokens / counted, 1));
    else this.#sharedTokens.add(usage.cache_read_input_tokens);
  }
}

function uncountedBytes(question: Question): number {
  const tokens = boundInput(question) - (question.counted?.tokens ?? 0);
  return Number.isFinite(tokens) ? Math.max(tokens, 0) : UNKNOWN_PDF_TOKENS;
}
