import { stringify } from 'safe-stable-stringify';
import { type Block, blocksOf, digest, isThinking } from './blocks.ts';
import type { PromptBody } from './request.ts';
import { blockTokens, textTokens } from './tokens.ts';

/** One tool, system block or message block, in the order that the model reads them. */
export interface Part {
  section: 'tools' | 'system' | 'user' | 'assistant';
  block: Block;
  path: string;
  /** Hashes of the section's blocks before, and up to, this one. Thinking and cache markers are left out. */
  before: string;
  through: string;
  tokensThrough: number;
}

/** Neighbouring messages of one role, which the API merges. */
interface Side {
  role: 'user' | 'assistant';
  parts: Part[];
}

/** A request, hashed and counted in one pass for the signatures, the cache and the script. */
export interface Prompt {
  parts: Part[];
  sides: Side[];
  /** The hash of `tools` and `system`. */
  head: string;
  /** The hash of `messages`. */
  history: string;
  tokens: number;
}

export function readPrompt(body: PromptBody): Prompt {
  const parts: Part[] = [];
  let hash = '';
  let tokens = 0;

  function add(section: Part['section'], block: Block, path: string): Part {
    const before = hash;
    const json = stringify({ ...block, cache_control: undefined }) as string;
    if (!isThinking(block)) hash = digest(before, section, json);
    tokens += section === 'tools' ? textTokens(json) : blockTokens(block);
    const part = { section, block, path, before, through: hash, tokensThrough: tokens };
    parts.push(part);
    return part;
  }

  for (const [i, tool] of (body.tools ?? []).entries()) add('tools', tool as Block, `tools.${i}`);
  for (const [i, block] of blocksOf(body.system).entries()) add('system', block, `system.${i}`);
  const head = hash;

  hash = '';
  const sides: Side[] = [];
  for (const [m, { role, content }] of body.messages.entries()) {
    if (sides.at(-1)?.role !== role) sides.push({ role, parts: [] });
    for (const [i, block] of blocksOf(content).entries()) {
      sides.at(-1)?.parts.push(add(role, block, `messages.${m}.content.${i}`));
    }
  }
  return { parts, sides, head, history: hash, tokens };
}

export const blocksIn = (parts: Part[] = []): Block[] => parts.map(({ block }) => block);
