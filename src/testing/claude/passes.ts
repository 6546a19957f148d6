/** With server tools the API runs the model again after each result, and bills every pass for all that it reads. */
import type { Block } from './blocks.ts';
import type { Usage } from './message.ts';
import { sumTokens } from './tokens.ts';

export const isServerResult = ({ type }: Block): boolean => type.endsWith('_tool_result');

/** The usage of a reply that has got as far as `blocks`. `first` is that of the first pass's input. */
export function usageThrough(blocks: Block[], first: Omit<Usage, 'output_tokens'>): Usage {
  const prompt = first.input_tokens + (first.cache_creation_input_tokens ?? 0) + (first.cache_read_input_tokens ?? 0);
  let input_tokens = first.input_tokens;
  for (const [index, block] of blocks.entries()) {
    // Results that come together are read in one pass.
    const next = blocks[index + 1];
    if (isServerResult(block) && !(next && isServerResult(next)))
      input_tokens += prompt + sumTokens(blocks.slice(0, index + 1));
  }
  const searches = blocks.filter(({ type, content }) => type === 'web_search_tool_result' && Array.isArray(content));
  return {
    ...first,
    input_tokens,
    output_tokens: Math.max(1, writtenTokens(blocks)),
    ...(searches.length > 0 && { server_tool_use: { web_search_requests: searches.length } }),
  };
}

export const writtenTokens = (blocks: Block[]): number => sumTokens(blocks.filter((block) => !isServerResult(block)));
