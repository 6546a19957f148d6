/** What a request can cost at the worst, worked out before it is sent. */
import type { Question } from '../loop/model.ts';
import { type ModelFacts, pricedModel } from './models.ts';
import { promptBytes } from './request.ts';

// What the API adds to a prompt that has tools or an output format.
const PREAMBLE_TOKENS = 800;
const IMAGE_TOKENS = 5000;
const PDF_PAGE_TOKENS = 5000;
const UNCOUNTED_PDF_TOKENS = 100_000;
// A workspace can be set to infer in the US, at this much more, without the request saying so.
const REGION_SURCHARGE = 1.1;

export interface Bound {
  inputUsd: number;
  usdPerOutputToken: number;
}

/** Nothing, if the model's price is not known. The input is priced as if none of it were in the cache. */
export function boundCost(question: Question): Bound | undefined {
  const facts = pricedModel(question.model, question.price);
  if (!facts) return undefined;
  const tokens = boundInput(question, facts);
  const price = facts.longPrompt && tokens > facts.longPrompt.above ? facts.longPrompt.price : facts.price;
  const perToken = REGION_SURCHARGE / 1e6;
  return { inputUsd: tokens * price.cacheWrite5m * perToken, usdPerOutputToken: price.output * perToken };
}

/** The last count that the API reported, and a token for each byte since. */
export function boundInput(
  { prompt, messages, counted }: Question,
  { contextWindow }: Pick<ModelFacts, 'contextWindow'>,
): number {
  const format = prompt.format ? JSON.stringify(prompt.format).length : 0;
  const preamble = prompt.tools.length > 0 || prompt.format ? PREAMBLE_TOKENS : 0;
  const known = counted?.tokens ?? promptBytes(prompt).length + format + preamble;
  const tokens = messages.slice(counted?.messages ?? 0).reduce((sum, message) => sum + boundMessage(message), known);
  return Math.min(tokens, contextWindow); // a longer prompt is refused, and costs nothing
}

function boundMessage(message: Buffer): number {
  // In text the quotes would be escaped, so this finds only real blocks, or a call's input that looks like one.
  if (!message.includes('"source":{')) return message.length;
  let tokens = message.length;
  JSON.parse(message.toString(), (_key, block) => {
    const { type, data = '' } = block?.source ?? {};
    const isMedia = typeof data === 'string' && (type === 'base64' || type === 'url');
    if (isMedia && block.type === 'image') tokens += IMAGE_TOKENS - data.length;
    if (isMedia && block.type === 'document') tokens += boundPdf(data) - data.length;
    return block;
  });
  return tokens;
}

function boundPdf(base64: string): number {
  const pages = Buffer.from(base64, 'base64')
    .toString('latin1')
    .match(/\/Type\s*\/Page\b/g)?.length;
  // A linked PDF, or one whose page objects are compressed, cannot be counted.
  return pages ? pages * PDF_PAGE_TOKENS : UNCOUNTED_PDF_TOKENS;
}
