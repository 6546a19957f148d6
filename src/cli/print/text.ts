import { stripVTControlCharacters } from 'node:util';

/** Text that a terminal only shows: no escape codes, no control characters but newline and tab, no reordering. */
export function clean(text: string): string {
  return stripVTControlCharacters(text).replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, '');
}

/** Any value, cleaned, on one line of at most `width` characters. */
export function oneLine(value: unknown, width = 100): string {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  const line = clean(text).replace(/\s+/g, ' ').trim();
  return line.length > width ? `${line.slice(0, width - 1).toWellFormed()}…` : line;
}

/** Any value, cleaned and whole. */
export function inFull(value: unknown): string {
  if (typeof value === 'string') return clean(value);
  const compact = JSON.stringify(value);
  return clean(compact.length <= 100 ? compact : JSON.stringify(value, null, 2));
}

/** A word as it must be typed in a shell, for the commands that we suggest. */
export function shellWord(word: string): string {
  return /^[\w@%+:,./-]+$/.test(word) ? word : `'${clean(word).replaceAll("'", `'\\''`)}'`;
}
