import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { loadEncodings } from '../base/libraries.cjs';

/** Text as editors and shells save it: UTF-8, UTF-16 with its mark, or Windows-1252. */
export function decodeText(bytes: Uint8Array): string {
  // Every command reads .env, and should not load the library for one in UTF-8.
  return isUtf8(bytes) ? new TextDecoder().decode(bytes) : loadEncodings().legacyHookDecode(bytes, 'windows-1252');
}

/** The same choice for a file of any size. All of it is checked, since its first accent may be on its last line. */
export async function encodingOf(path: string): Promise<string> {
  const { getBOMEncoding, TextDecoder } = loadEncodings();
  const utf8 = new TextDecoder('utf-8', { fatal: true });
  let marked: string | null | undefined;
  try {
    for await (const bytes of createReadStream(path)) {
      if (marked === undefined) marked = getBOMEncoding(bytes);
      if (marked) return marked;
      utf8.decode(bytes, { stream: true });
    }
    utf8.decode();
    return 'utf-8';
  } catch (error) {
    if (error instanceof TypeError) return 'windows-1252';
    throw error;
  }
}

/** A file's text, piece by piece, with `\n` for every kind of line break. */
export async function* readText(path: string, encoding: string): AsyncGenerator<string> {
  const { TextDecoder } = loadEncodings();
  const decoder = new TextDecoder(encoding);
  let held = '';
  for await (const bytes of createReadStream(path)) {
    const text = held + decoder.decode(bytes, { stream: true });
    held = text.endsWith('\r') ? '\r' : '';
    yield withPlainBreaks(held ? text.slice(0, -1) : text);
  }
  yield withPlainBreaks(held + decoder.decode());
}

export function withPlainBreaks(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}

export function countBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) count++;
  return count;
}
