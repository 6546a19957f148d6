/** PDFs, whose size in bytes says nothing of their size in tokens. */

import { inflateSync } from 'node:zlib';
import type { Block } from '../run/content.ts';
import { mayHoldPdf } from '../run/journal-format.ts';

// A dense page has 3,000 tokens of text, and is also read as an image.
const PAGE_TOKENS = 8000;
const MOST_INFLATED_BYTES = 32 * 1024 * 1024;

/** The PDFs that a message holds as data, in results too. */
export function pdfsIn(message: Buffer): string[] {
  const found: string[] = [];
  if (!mayHoldPdf(message)) return found;
  JSON.parse(message.toString(), (_key, value) => {
    const data = pdfDataOf(value);
    if (data !== undefined) found.push(data);
    return value;
  });
  return found;
}

export function pdfDataOf(block: Block | null): string | undefined {
  const source = block?.type === 'document' ? (block.source as { type?: string; data?: unknown } | null) : null;
  return source?.type === 'base64' && typeof source.data === 'string' ? source.data : undefined;
}

/** For a PDF that the API has not counted. It is infinite if the pages cannot be told. */
export function boundPdf(base64: string): number {
  return (countPages(base64) ?? Number.POSITIVE_INFINITY) * PAGE_TOKENS;
}

/** Errs high, since a page that was saved twice counts twice. Gives nothing for an encrypted or damaged file. */
export function countPages(base64: string): number | undefined {
  const texts = withPackedObjects(Buffer.from(base64, 'base64'));
  let pages = 0;
  let stated = 0;
  for (const text of texts ?? []) {
    pages += text.match(/\/Type\s*\/Page\b/g)?.length ?? 0;
    // The page tree states its total, which is higher if it lists one page many times.
    for (const [, count] of text.matchAll(/\/Count\s+(\d+)/g)) stated = Math.max(stated, Number(count));
  }
  return pages > 0 ? Math.max(pages, stated) : undefined;
}

/** The file's text, and that of each compressed stream of objects. Nothing, if one of those cannot be read. */
function withPackedObjects(file: Buffer): string[] | undefined {
  const text = file.toString('latin1');
  const texts = [text];
  const streamStart = /stream\r?\n/g;
  let room = MOST_INFLATED_BYTES;
  for (let at = text.indexOf('/ObjStm'); at >= 0; at = text.indexOf('/ObjStm', streamStart.lastIndex)) {
    streamStart.lastIndex = at;
    if (!streamStart.test(text)) return undefined;
    try {
      const objects = inflateSync(file.subarray(streamStart.lastIndex), { maxOutputLength: room });
      room -= objects.length;
      texts.push(objects.toString('latin1'));
    } catch {
      return undefined;
    }
  }
  return texts;
}
