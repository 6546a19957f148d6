import { countPages, pdfDataOf } from '../../model/pdf.ts';
import { type Block, blocksOf, isResult } from './blocks.ts';

export const BYTES_PER_TOKEN = 4;
const IMAGE_TOKENS = 1_600;
const PDF_PAGE_TOKENS = 3_000;

/** A simulated count. Only a PDF's exceeds the block's size in bytes. */
export function blockTokens(block: Block): number {
  if (block.type === 'text') return textTokens(block.text ?? '');
  if (block.type === 'thinking') return textTokens(block.thinking ?? '');
  if (isResult(block)) return 10 + sumTokens(blocksOf(block.content));

  const fetched = block.type === 'web_fetch_tool_result' ? (block.content as { content?: Block })?.content : undefined;
  if (fetched && isPdf(fetched)) return 10 + blockTokens(fetched);

  const json = JSON.stringify({ ...block, cache_control: undefined });
  if (block.type === 'image') return Math.min(IMAGE_TOKENS, json.length);
  if (!isPdf(block)) return textTokens(json);
  const pages = countPages(pdfDataOf(block) ?? '');
  return pages ? pages * PDF_PAGE_TOKENS : Math.min(PDF_PAGE_TOKENS, json.length);
}

export const sumTokens = (blocks: Block[]): number => blocks.reduce((sum, block) => sum + blockTokens(block), 0);

export const textTokens = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);

function isPdf({ type, source }: Block): boolean {
  return type === 'document' && !['text', 'content'].includes((source as Block).type);
}
