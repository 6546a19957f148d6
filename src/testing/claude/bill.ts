import { type ModelFacts, modelFacts } from '../../model/models.ts';
import type { Usage } from './message.ts';
import type { RequestBody } from './request.ts';

/** What the API would charge for tokens and searches, in US dollars. */
export interface Bill {
  totalUsd: number;
  liveUsd: number;
  batchUsd: number;
  /** The same calls, had they all been live and used no cache. */
  listUsd: number;
}

interface Call {
  body: RequestBody;
  usage?: Usage;
}

/** Shares only the price list with the library, so that it can check the library's sums. */
export function billFor(live: Call[], batches: { requests: Call[] }[]): Bill {
  const batched = batches.flatMap(({ requests }) => requests);
  const sum = (calls: Call[], price: keyof ReturnType<typeof prices>) =>
    calls.reduce((usd, { body, usage }) => usd + (usage ? prices(body.model, usage)[price] : 0), 0) / 1e6;
  const liveUsd = sum(live, 'cached') + searchesUsd(live);
  const batchUsd = sum(batched, 'cached') / 2 + searchesUsd(batched);
  const all = [...live, ...batched];
  return { totalUsd: liveUsd + batchUsd, liveUsd, batchUsd, listUsd: sum(all, 'list') + searchesUsd(all) };
}

function searchesUsd(calls: Call[]): number {
  return calls.reduce((searches, { usage }) => searches + (usage?.server_tool_use?.web_search_requests ?? 0), 0) / 100;
}

function prices(model: string, usage: Usage): { cached: number; list: number } {
  const facts = (modelFacts(model) ?? modelFacts('claude-opus-5-6')) as ModelFacts;
  const written = usage.cache_creation_input_tokens ?? 0;
  const writtenLong = usage.cache_creation?.ephemeral_1h_input_tokens ?? 0;
  const read = usage.cache_read_input_tokens ?? 0;
  const prompt = usage.input_tokens + written + read;
  const rates = facts.longPrompt && prompt > facts.longPrompt.above ? facts.longPrompt.price : facts.price;
  const output = usage.output_tokens * rates.output;
  const cache =
    (written - writtenLong) * rates.cacheWrite5m + writtenLong * rates.cacheWrite1h + read * rates.cacheRead;
  return { cached: usage.input_tokens * rates.input + cache + output, list: prompt * rates.input + output };
}
