import type { Price } from '../agent/agent.ts';

/** US dollars per million tokens. */
interface Rates {
  input: number;
  output: number;
  cacheWrite5m: number;
  cacheWrite1h: number;
  cacheRead: number;
}

export interface ModelFacts {
  contextWindow: number;
  maxOutput: number;
  price: Rates;
  /** The price of the whole request, once its prompt is longer than `above` tokens. */
  longPrompt?: { above: number; price: Rates };
}

// A cache read is between 2.5% and 10% of the input price, so it is listed; writes are fixed multiples.
const price = (input: number, output: number, cacheRead: number): Rates => ({
  input,
  output,
  cacheWrite5m: input * 1.25,
  cacheWrite1h: input * 2,
  cacheRead,
});
const large = (price: Rates): ModelFacts => ({ contextWindow: 1_000_000, maxOutput: 128_000, price });

/** As published on 2027-01-02. */
const MODELS = new Map<string, ModelFacts>([
  ['claude-opus-5-6', large(price(4, 20, 0.2))],
  ['claude-opus-5-5', large(price(4, 20, 0.2))],
  ['claude-opus-5', large(price(5, 25, 0.5))],
  ['claude-opus-4-8', large(price(5, 25, 0.5))],
  ['claude-opus-4-7', large(price(5, 25, 0.5))],
  ['claude-opus-4-6', large(price(5, 25, 0.5))],
  ['claude-sonnet-5-6', large(price(2, 10, 0.1))],
  ['claude-sonnet-5-5', large(price(2, 10, 0.1))],
  ['claude-sonnet-5', large(price(2, 10, 0.2))],
  ['claude-sonnet-4-6', large(price(3, 15, 0.3))],
  ['claude-fable-5-2', large(price(8, 40, 0.2))],
  ['claude-fable-5-1', large(price(10, 50, 0.25))],
  [
    'claude-haiku-5-5',
    { ...large(price(0.1, 0.5, 0.01)), longPrompt: { above: 100_000, price: price(0.5, 2.5, 0.05) } },
  ],
  ['claude-haiku-4-5', { contextWindow: 200_000, maxOutput: 64_000, price: price(1, 5, 0.1) }],
]);

/**
 * Also knows a model by its dated id (`claude-haiku-4-5-20251001`), by Vertex's (`claude-haiku-4-5@20251001`), and by
 * Bedrock's (`us.anthropic.claude-haiku-4-5-20251001-v1:0`), alone or at the end of an ARN.
 */
export function modelFacts(model: string): ModelFacts | undefined {
  return (
    MODELS.get(model) ??
    MODELS.get(model.replace(/^(.*[./])?anthropic\./, '').replace(/([-@]\d{8})?(-v\d+(:\d+)?)?$/, ''))
  );
}

/** The model's facts, at the agent's own price if it has one. */
export function pricedModel(model: string, own?: Price): ModelFacts | undefined {
  const facts = modelFacts(model);
  if (!own) return facts;
  const rates = price(own.input, own.output, own.cacheRead ?? own.input / 10);
  return { ...(facts ?? large(rates)), price: rates, longPrompt: undefined };
}

/** The rates of a request whose prompt has so many tokens. */
export function ratesAt(tokens: number, { price, longPrompt }: ModelFacts): Rates {
  return longPrompt && tokens > longPrompt.above ? longPrompt.price : price;
}

/** Stands in for a model whose price is not known: each rate is the highest of any model's. */
export function dearestModel(): ModelFacts {
  const highest = (rate: keyof Rates): number => Math.max(...[...MODELS.values()].map((facts) => facts.price[rate]));
  return large(price(highest('input'), highest('output'), highest('cacheRead')));
}

/** For a model that this version does not know, the API's "too long" says what it is. */
export function windowOf(model: string): number {
  return modelFacts(model)?.contextWindow ?? 1_000_000;
}
