import { type Block, blocksOf, isResult } from './blocks.ts';

export const BYTES_PER_TOKEN = 4;
const IMAGE_TOKENS = 1_600;
const PDF_TOKENS = 3_000;

/** A simulated count. It never exceeds the block's size in bytes, so a size is a safe upper bound. */
export function blockTokens(block: Block): number {
  if (block.type === 'text') return textTokens(block.text ?? '');
  if (block.type === 'thinking') return textTokens(block.thinking ?? '');
  if (isResult(block)) return 10 + sumTokens(blocksOf(block.content));

  const json = JSON.stringify({ ...block, cache_control: undefined });
  if (block.type === 'image') return Math.min(IMAGE_TOKENS, json.length);
  return isPdf(block) ? Math.min(PDF_TOKENS, json.length) : textTokens(json);
}

export const sumTokens = (blocks: Block[]): number => blocks.reduce((sum, block) => sum + blockTokens(block), 0);

export const textTokens = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);

function isPdf({ type, source }: Block): boolean {
  return type === 'document' && !['text', 'content'].includes((source as Block).type);
}
