import { StepherdError } from '../base/errors.ts';
import { number } from '../base/figures.ts';
import { nestsTooDeep, stringify } from '../base/json.ts';
import { formatBytes, LIMITS } from '../base/limits.ts';

/** From here on JavaScript writes a number with an exponent, and it is taken for a measurement, such as 6.02e23. */
const SMALLEST_MEASUREMENT = 1e21;

export interface Origin {
  /** The value was read from text by code that rounds no whole number, so a large number in it was written as a float. */
  parsed?: boolean;
}

/**
 * A caller's value as JSON, with a BigInt as its digits in text. Refuses one that is past a limit, that would not read
 * back as it was given, or that holds a whole number which JavaScript may have rounded.
 */
export function serialise(field: string, value: unknown, mostBytes: number, { parsed = false }: Origin = {}): string {
  const refuse = (code: 'invalid' | 'too_large', fault: string, place = field): StepherdError =>
    new StepherdError(code, `The ${field} ${fault}.`, { fields: [place] });
  const tooLarge = (fault: string): StepherdError =>
    refuse('too_large', `${fault}: store it elsewhere, and pass a reference`);
  const checkBytes = (bytes: number): void => {
    if (bytes > mostBytes) throw tooLarge(`has ${formatBytes(bytes)}, over the limit of ${formatBytes(mostBytes)}`);
  };

  if (nestsTooDeep(value))
    throw refuse('too_large', `nests deeper than ${LIMITS.nesting} levels, or contains itself: flatten it`);
  // The size is checked before the value is serialised, which would make a second copy of an oversized value.
  const found: Survey = { textBytes: 0, values: 0, hasBigInt: false };
  survey(value, [field], found);
  checkBytes(found.textBytes);
  if (found.values > LIMITS.values)
    throw tooLarge(`has ${number(found.values)} values, over the limit of ${number(LIMITS.values)}`);
  if (found.notJsonAt) {
    const remedy = 'use only text, finite numbers, booleans, null, arrays and plain objects';
    throw refuse('invalid', `is not JSON at ${found.notJsonAt}: ${remedy}`);
  }
  if (found.roundedAt && !parsed) {
    const fault = `has a whole number past 2^53 at ${found.roundedAt}, which may have been rounded`;
    throw refuse('invalid', `${fault}: give its digits as text, or as a BigInt`, found.roundedAt);
  }

  const json = stringify(value, found.hasBigInt ? bigIntAsText : undefined);
  if (typeof value !== 'string') checkBytes(Buffer.byteLength(json));
  return json;
}

interface Survey {
  textBytes: number;
  values: number;
  hasBigInt: boolean;
  /** The place of the first value that `JSON.stringify` would drop, empty or turn to null, such as a Map or NaN. */
  notJsonAt?: string;
  roundedAt?: string;
}

function survey(value: unknown, path: (string | number)[], found: Survey): void {
  found.values += 1;
  if (typeof value === 'string') found.textBytes += Buffer.byteLength(value);
  else if (typeof value === 'bigint') found.hasBigInt = true;
  else if (typeof value === 'number' && Number.isFinite(value)) {
    const size = Math.abs(value);
    if (size > Number.MAX_SAFE_INTEGER && size < SMALLEST_MEASUREMENT) found.roundedAt ??= path.join('.');
  } else if (value !== null && typeof value !== 'boolean' && !surveyInside(value, path, found)) {
    found.notJsonAt ??= path.join('.');
  }
}

/** False unless the value is an array, a plain object, or one that can write itself as JSON. */
function surveyInside(value: unknown, path: (string | number)[], found: Survey): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if ('toJSON' in value && typeof value.toJSON === 'function') return value.toJSON() != null;
  const isArray = Array.isArray(value);
  if (!isArray && Object.prototype.toString.call(value) !== '[object Object]') return false;
  for (const key of isArray ? value.keys() : Object.keys(value)) {
    const inner = (value as Record<string | number, unknown>)[key];
    // An undefined field reads back as undefined, so leaving it out loses nothing.
    if (inner === undefined && !isArray) continue;
    path.push(key);
    survey(inner, path, found);
    path.pop();
  }
  return true;
}

function bigIntAsText(_key: string, value: unknown): unknown {
  return typeof value === 'bigint' ? String(value) : value;
}
