/**
 * After each use of a server tool the API runs the model again over all that it has so far, and bills that pass too.
 * Nothing bounds a result beforehand, so room is reserved for each use, and the real sizes are counted as they stream in.
 */
import { isServerTool, type ServerTool } from '../agent/server-tool.ts';
import type { Question } from '../loop/model.ts';
import type { Block } from '../run/content.ts';
import { type Bound, boundBlock, boundPass, isServerResult, mayUseServerTools } from './bound.ts';
import { USD_PER_SEARCH } from './cost.ts';

// The API pauses a turn after so many rounds.
const MOST_ROUNDS = 10;
// The largest recorded search result has about 14,000.
const RESULT_TOKENS = 20_000;
// For a run that was frozen before `max_content_tokens` had a default.
const UNLIMITED_PAGE_TOKENS = 50_000;
// The API calls `max_content_tokens` approximate.
const PAGE_MARGIN = 1.25;
const WRITTEN_TOKENS_A_USE = 2000;

/** The room that is kept for one use, before its result is seen. */
interface Use {
  tokens: number;
  feeUsd: number;
}

// A use past `max_uses` is answered with an error, which the model reads in one more pass.
const REFUSED_USE: Use = { tokens: 100, feeUsd: 0 };

/** What the passes after the first cost: with one use of a server tool, and with every use that the request allows. */
export function planPasses(question: Question, bound: Bound): { oneUsd: number; allUsd: number } | undefined {
  if (!mayUseServerTools(question)) return undefined;
  const uses = serverToolsOf(question)
    .flatMap((tool) => Array<Use>(Math.min(tool.max_uses ?? MOST_ROUNDS, MOST_ROUNDS)).fill(useOf(tool)))
    .concat(REFUSED_USE)
    .sort((a, b) => b.tokens - a.tokens);
  return { oneUsd: priceUses(uses.slice(0, 1), bound), allUsd: priceUses(uses.slice(0, MOST_ROUNDS), bound) };
}

function priceUses(uses: Use[], { inputTokens, usdPerOutputToken, facts }: Bound): number {
  let tokens = inputTokens;
  // Each use is taken to have a search's fee, since the largest need not come first.
  let usd = uses.length * (WRITTEN_TOKENS_A_USE * usdPerOutputToken + USD_PER_SEARCH);
  for (const use of uses) {
    tokens += WRITTEN_TOKENS_A_USE + use.tokens;
    usd += boundPass(tokens, facts);
  }
  return usd;
}

function serverToolsOf({ prompt }: Question): ServerTool[] {
  return (prompt.tools as unknown[]).filter(isServerTool);
}

function useOf({ name, max_content_tokens }: ServerTool): Use {
  if (name === 'web_fetch') return { tokens: (max_content_tokens ?? UNLIMITED_PAGE_TOKENS) * PAGE_MARGIN, feeUsd: 0 };
  return { tokens: RESULT_TOKENS, feeUsd: name === 'web_search' ? USD_PER_SEARCH : 0 };
}

/** Counts the passes of one reply as it streams in. The API reports them only at its end. */
export class ServerPasses {
  /** Those that have succeeded, and so are billed. */
  searches = 0;
  /** Set once the next pass would not fit the question's budget: what that budget would have to be. */
  neededUsd?: number;
  readonly #bound: Bound;
  readonly #tools: ServerTool[];
  readonly #timesUsed = new Map<unknown, number>();
  /** The uses whose results have not come, by id. */
  readonly #open = new Map<unknown, Use>();
  #budgetUsd: number;
  #readTokens: number;
  #writtenTokens = 0;
  #begunUsd = 0;
  #hasUnreadResult = false;

  constructor(question: Question, bound: Bound) {
    this.#bound = bound;
    this.#tools = serverToolsOf(question);
    this.#budgetUsd = question.passes?.budgetUsd ?? Number.POSITIVE_INFINITY;
    this.#readTokens = bound.inputTokens;
  }

  /** The API's count of the first pass replaces our bound, and what that saves goes to the later ones. */
  begin(inputTokens: number): void {
    if (inputTokens === 0) return;
    this.#readTokens = inputTokens;
    this.#budgetUsd += this.#bound.inputUsd - boundPass(inputTokens, this.#bound.facts);
  }

  /** Called as each block begins. A use is judged before its tool runs, while the pass after it can still be prevented. */
  see(block: Block, writtenTokens: number): void {
    this.#writtenTokens = writtenTokens;
    if (isServerResult(block)) this.#addResult(block);
    else if (this.#hasUnreadResult) {
      this.#begunUsd += this.#passUsd(0);
      this.#hasUnreadResult = false;
    }
    if (block.type === 'server_tool_use') this.#open.set(block.id, this.#nextUse(block.name));
    else if (!isServerResult(block)) return;

    const outputUsd = writtenTokens * this.#bound.usdPerOutputToken;
    const usd = this.#begunUsd + this.#nextUsd() + this.searches * USD_PER_SEARCH + outputUsd;
    if (usd > this.#budgetUsd) this.neededUsd = usd;
  }

  /** What the later passes may have cost, if the stream ends here. `prevented`: it was cut before its open uses ran. */
  unreportedUsd({ prevented }: { prevented: boolean }): number {
    return this.#begunUsd + (prevented && !this.#hasUnreadResult ? 0 : this.#nextUsd());
  }

  #addResult(block: Block): void {
    this.#open.delete(block.tool_use_id);
    this.#readTokens += boundBlock(block);
    this.#hasUnreadResult = true;
    if (block.type === 'web_search_tool_result' && Array.isArray(block.content)) this.searches += 1;
  }

  #nextUse(name: unknown): Use {
    const times = (this.#timesUsed.get(name) ?? 0) + 1;
    this.#timesUsed.set(name, times);
    // Code execution is declared under one name, and used under several.
    const tool = this.#tools.find((declared) => declared.name === name) ?? { type: '', name: 'code_execution' };
    return times > (tool.max_uses ?? times) ? REFUSED_USE : useOf(tool);
  }

  #nextUsd(): number {
    if (!this.#hasUnreadResult && this.#open.size === 0) return 0;
    const open = [...this.#open.values()];
    const feesUsd = open.reduce((sum, { feeUsd }) => sum + feeUsd, 0);
    return this.#passUsd(open.reduce((sum, { tokens }) => sum + tokens, 0)) + feesUsd;
  }

  #passUsd(moreTokens: number): number {
    return boundPass(this.#readTokens + this.#writtenTokens + moreTokens, this.#bound.facts);
  }
}
