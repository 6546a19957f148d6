import { StepherdError } from '../run/errors.ts';
import { nestsTooDeep, stringify } from '../run/json.ts';
import { formatBytes, LIMITS } from '../run/limits.ts';

/** A caller's value as JSON. Refuses one that is past a limit, or that would not read back as it was given. */
export function serialise(field: string, value: unknown, mostBytes: number): string {
  const refuse = (code: 'invalid' | 'too_large', fault: string): StepherdError =>
    new StepherdError(code, `The ${field} ${fault}.`, { fields: [field] });
  const tooLarge = (bytes: number): StepherdError =>
    refuse(
      'too_large',
      `has ${formatBytes(bytes)}, over the limit of ${formatBytes(mostBytes)}: store it elsewhere, and pass a reference`,
    );

  if (nestsTooDeep(value))
    throw refuse('too_large', `nests deeper than ${LIMITS.nesting} levels, or contains itself: flatten it`);
  // Before it is written out, which would double what is already too much.
  const textBytes = countTextBytes(value);
  if (textBytes > mostBytes) throw tooLarge(textBytes);

  const place = findNonJson(value, field);
  if (place) {
    throw refuse(
      'invalid',
      `is not JSON at ${place}: use only text, finite numbers, booleans, null, arrays and plain objects`,
    );
  }

  const json = stringify(value);
  if (typeof value !== 'string' && Buffer.byteLength(json) > mostBytes) throw tooLarge(Buffer.byteLength(json));
  return json;
}

function countTextBytes(value: unknown): number {
  if (typeof value === 'string') return Buffer.byteLength(value);
  if (typeof value !== 'object' || value === null || 'toJSON' in value) return 0;
  return Object.values(value).reduce((bytes: number, inner) => bytes + countTextBytes(inner), 0);
}

/** The place of the first value that `JSON.stringify` would drop, empty or turn to null, such as a Map or NaN. */
function findNonJson(value: unknown, place: string): string | undefined {
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) return;
  if (typeof value !== 'object') return place;
  if ('toJSON' in value && typeof value.toJSON === 'function') return value.toJSON() == null ? place : undefined;

  const isArray = Array.isArray(value);
  if (!isArray && Object.prototype.toString.call(value) !== '[object Object]') return place;
  for (const [key, inner] of isArray ? value.entries() : Object.entries(value)) {
    // An undefined field reads back as undefined, so leaving it out loses nothing.
    const found = (isArray || inner !== undefined) && findNonJson(inner, `${place}.${key}`);
    if (found) return found;
  }
  return undefined;
}
