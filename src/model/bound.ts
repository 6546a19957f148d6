/** What a request can cost at the worst, worked out before it is sent. */

import { isServerTool } from '../agent/server-tool.ts';
import type { Question } from '../loop/model.ts';
import type { Block } from '../run/content.ts';
import { mayHoldMedia, mayHoldServerResults } from '../run/journal-format.ts';
import { dearestModel, type ModelFacts, pricedModel, ratesAt } from './models.ts';
import { boundPdf, pdfDataOf } from './pdf.ts';
import { promptBytes } from './request.ts';

// What the API adds to a prompt that has tools or an output format, and again for each server tool.
const PREAMBLE_TOKENS = 800;
const SERVER_PREAMBLE_TOKENS = 6000;
const IMAGE_TOKENS = 5000;
// Recorded search results have three bytes a token. A token a byte, read again at every pass, would stop ordinary research.
const SERVER_RESULT_BYTES_A_TOKEN = 2;
// A workspace can be set to infer in the US, at this much more, without the request saying so.
const REGION_SURCHARGE = 1.1;

/** Of the model's first pass over a request, which is its only one unless it uses a server tool. */
export interface Bound {
  inputTokens: number;
  inputUsd: number;
  usdPerOutputToken: number;
  facts: ModelFacts;
  /** The model's price is not known, so these are the dearest that are. */
  isAssumed: boolean;
}

export function boundCost(question: Question): Bound {
  const priced = pricedModel(question.model, question.price);
  const facts = priced ?? dearestModel();
  // A longer prompt is refused, and costs nothing.
  const inputTokens = Math.min(boundInput(question), facts.contextWindow);
  // Server tools can take a short prompt past the length at which the price rises.
  const longest = mayUseServerTools(question) ? facts.contextWindow : inputTokens;
  return {
    inputTokens,
    inputUsd: boundPass(inputTokens, facts),
    usdPerOutputToken: (ratesAt(longest, facts).output * REGION_SURCHARGE) / 1e6,
    facts,
    isAssumed: !priced,
  };
}

/** What it costs to read so many tokens, if none of them is in the cache and all are written to it. */
export function boundPass(tokens: number, facts: ModelFacts): number {
  return (Math.min(tokens, facts.contextWindow) * ratesAt(tokens, facts).cacheWrite5m * REGION_SURCHARGE) / 1e6;
}

export function mayUseServerTools({ prompt, noCalls }: Pick<Question, 'prompt' | 'noCalls'>): boolean {
  return !noCalls && prompt.tools.some(isServerTool);
}

/** The last count that the API reported, and a token for each byte since. A PDF of unknown length makes it infinite. */
export function boundInput(question: Question): number {
  const { counted, messages } = question;
  if (!counted) return boundPrompt(question) + boundMessages(question, 0);
  const tokens = counted.tokens + boundMessages(question, counted.messages);
  // With server tools the API adds up its passes over the transcript, so its count can be many times the size.
  const isSummed = question.prompt.tools.some(isServerTool) && mayHoldServerResults(messages[counted.messages]);
  return isSummed ? Math.min(tokens, boundPrompt(question) + boundMessages(question, 0)) : tokens;
}

function boundPrompt({ prompt }: Question): number {
  const format = prompt.format ? JSON.stringify(prompt.format).length : 0;
  const preamble = prompt.tools.length > 0 || prompt.format ? PREAMBLE_TOKENS : 0;
  const serverPreamble = prompt.tools.filter(isServerTool).length * SERVER_PREAMBLE_TOKENS;
  return promptBytes(prompt).length + format + preamble + serverPreamble;
}

function boundMessages({ messages, pdfTokens }: Question, first: number): number {
  return messages.slice(first).reduce((sum, message) => sum + boundMessage(message, pdfTokens?.get(message)), 0);
}

function boundMessage(message: Buffer, pdfTokens: number | undefined): number {
  if (!mayHoldMedia(message) && !mayHoldServerResults(message)) return message.length;
  const { content } = JSON.parse(message.toString()) as { content: Block[] };
  const bound = pdfTokens === undefined ? boundPdf : () => 0;
  return content.reduce((sum, block) => sum + boundBlock(block, bound), pdfTokens ?? 0);
}

export function isServerResult({ type }: Block): boolean {
  return type.endsWith('_tool_result');
}

export function boundBlock(block: Block, tokensOfPdf: (base64: string) => number = boundPdf): number {
  let mediaTokens = 0;
  const rest = JSON.stringify(block, (_key, inner) => {
    const tokens = boundMedia(inner, tokensOfPdf);
    if (tokens === undefined) return inner;
    mediaTokens += tokens;
    return { ...inner, source: undefined };
  });
  const bytesAToken = isServerResult(block) ? SERVER_RESULT_BYTES_A_TOKEN : 1;
  return mediaTokens + Math.ceil(Buffer.byteLength(rest) / bytesAToken);
}

function boundMedia(block: Block | null, tokensOfPdf: (base64: string) => number): number | undefined {
  const source = (block?.source as { type?: string } | undefined)?.type;
  if (source !== 'base64' && source !== 'url' && source !== 'file') return undefined;
  if (block?.type === 'image') return IMAGE_TOKENS;
  if (block?.type !== 'document') return undefined;
  // Nothing can count a linked PDF, and one may fill the context window.
  const data = pdfDataOf(block);
  return data === undefined ? Number.POSITIVE_INFINITY : tokensOfPdf(data);
}
