import { hash } from 'node:crypto';
import { configure } from 'safe-stable-stringify';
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
export function stringify(value: unknown): string {
  return wellFormed(JSON.stringify(value));
}

// A serialiser writes a whole pair as it is, so any surrogate that it escaped is a lone one.
function wellFormed(json: string): string {
  if (!json.includes('\\ud')) return json;
  return json.replace(/\\(?:\\|ud[89a-f]..)/g, (escaped) => (escaped === '\\\\' ? escaped : '\ufffd'));
}

export function parseOr(text: string, otherwise: unknown): unknown {
  try {
    return JSON.parse(text);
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
