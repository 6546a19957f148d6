import { hash } from 'node:crypto';
import { configure } from 'safe-stable-stringify';
import { quoteBigNumbers } from './json-text.ts';
import { LIMITS } from './limits.ts';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

const lenient = configure({ deterministic: false, maximumDepth: LIMITS.nesting });
const sorted = configure({ deterministic: true });

/** The nearest JSON to any value. Throws only when the value's own getters or `toJSON` do. */
export function toJson(value: unknown): Json {
  if (typeof value === 'string') return value.toWellFormed();
  return JSON.parse(wellFormed(lenient(value, toPlain) ?? 'null'));
}

function toPlain(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  // An error's fields often hold the request that failed, with its credentials.
  if (value instanceof Error) return `[${value.name}]`;
  return value;
}

/** JSON that the API accepts: it refuses half a surrogate pair. */
export function stringify(value: unknown, replacer?: (key: string, value: unknown) => unknown): string {
  return wellFormed(JSON.stringify(value, replacer));
}

// A serialiser writes a whole pair as it is, so any surrogate that it escaped is a lone one.
function wellFormed(json: string): string {
  if (!json.includes('\\ud')) return json;
  return json.replace(/\\(?:\\|ud[89a-f]..)/g, (escaped) => (escaped === '\\\\' ? escaped : '\ufffd'));
}

/**
 * As `JSON.parse`, but a whole number past 2^53 arrives as its digits in text, instead of being rounded.
 * It is for JSON from outside. What we stored ourselves is read with `JSON.parse`, so that 1e20 stays a number.
 */
export function parseJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  const quoted = quoteBigNumbers(text);
  return quoted === text ? value : JSON.parse(quoted);
}

export function parseOr(text: string, otherwise: unknown, parse: (text: string) => unknown = JSON.parse): unknown {
  try {
    return parse(text);
  } catch {
    return otherwise;
  }
}

/** A hash of a JSON value that ignores the order of keys. */
export function fingerprint(value: unknown): string {
  return hash('sha256', typeof value === 'string' ? `"${value}` : (sorted(value) ?? ''), 'base64url');
}

export function nestsTooDeep(value: unknown, levels: number = LIMITS.nesting): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => nestsTooDeep(inner, levels - 1));
}
