import type { Question } from '../loop/model.ts';
import { addUsage, allInputTokens, NO_USAGE, type Usage } from '../run/run.ts';
import { dearestModel, type ModelFacts, modelFacts, pricedModel, ratesAt } from './models.ts';

/** Usage as the API reports it. */
export interface ApiUsage extends Partial<Record<keyof Usage, number | null>> {
  cache_creation?: { ephemeral_1h_input_tokens?: number } | null;
  server_tool_use?: { web_search_requests?: number } | null;
  /** When the server ran the model more than once, only these hold all of it. */
  iterations?: ApiUsage[] | null;
  inference_geo?: string | null;
  speed?: string | null;
}

/** The model that was asked, and the agent's own price for it. */
export type Asked = Pick<Question, 'model' | 'price'>;

export const USD_PER_SEARCH = 0.01;

/** A reply's tokens and dollars, at the price of the model that answered, or else of the one that was asked. */
export function measure(
  reported: ApiUsage,
  answered: string | undefined,
  { model, price }: Asked,
  discount = 1,
): { usage: Usage; costUsd: number | null } {
  const usage = passesOf(reported).reduce(addUsage, NO_USAGE);
  const facts = (price ? undefined : modelFacts(answered ?? model)) ?? pricedModel(model, price);
  return { usage, costUsd: facts ? priceReply(reported, facts, discount) : null };
}

/** What the limits count for a model whose price is not known. */
export function priceAtDearest(reported: ApiUsage): number {
  return priceReply(reported, dearestModel(), 1);
}

function passesOf(reported: ApiUsage): ApiUsage[] {
  return reported.iterations?.length ? reported.iterations : [reported];
}

function priceReply(reported: ApiUsage, facts: ModelFacts, discount: number): number {
  const multiplier = discount * (reported.inference_geo === 'us' ? 1.1 : 1) * (reported.speed === 'fast' ? 2 : 1);
  const tokensUsd = passesOf(reported).reduce((sum, pass) => sum + priceTokens(pass, facts), 0) * multiplier;
  const searchesUsd = (reported.server_tool_use?.web_search_requests ?? 0) * USD_PER_SEARCH;
  return Number((tokensUsd + searchesUsd).toFixed(10));
}

/** What a live call would have cost, before the discount, with only the shared prefix `written` to the cache or `read`. */
export function priceInBatch(usage: Usage, asked: Asked, { written = 0, read = 0 }): number {
  const split = {
    input_tokens: Math.max(allInputTokens(usage) - written - read, 0),
    cache_creation_input_tokens: written,
    cache_read_input_tokens: read,
  };
  return measure({ ...usage, ...split }, undefined, asked).costUsd ?? 0;
}

function priceTokens(reported: ApiUsage, facts: ModelFacts): number {
  const usage = addUsage(NO_USAGE, reported);
  const price = ratesAt(allInputTokens(usage), facts);
  const writtenForAnHour = reported.cache_creation?.ephemeral_1h_input_tokens ?? 0;
  const perMillion =
    usage.input_tokens * price.input +
    usage.output_tokens * price.output +
    usage.cache_read_input_tokens * price.cacheRead +
    (usage.cache_creation_input_tokens - writtenForAnHour) * price.cacheWrite5m +
    writtenForAnHour * price.cacheWrite1h;
  return perMillion / 1e6;
}
