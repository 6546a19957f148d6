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

/** The same value as `JSON.stringify` writes, with the characters escaped that a terminal would obey or not show. */
export function exactJson(value: unknown): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const unseen = /[\x7f-\x9f\u2028\u2029\p{Default_Ignorable_Code_Point}]/gu;
  return JSON.stringify(value, null, 2).replace(unseen, (character) => character.split('').map(escaped).join(''));
}

/** A word as it must be typed in a shell, for the commands that we suggest. */
export function shellWord(word: string): string {
  return /^[\w@%+:,./-]+$/.test(word) ? word : `'${clean(word).replaceAll("'", `'\\''`)}'`;
}
