// What can be learnt from JSON as text, before or without parsing it.

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const NUMBER = /-?\d[\d.eE+-]*/y;

/** Where the string that opens at `start` closes, or the end of the text if it never does. */
function endOfString(json: string, start: number): number {
  for (let end = json.indexOf('"', start + 1); end !== -1; end = json.indexOf('"', end + 1)) {
    let slashes = 0;
    while (json.charCodeAt(end - slashes - 1) === BACKSLASH) slashes++;
    if (slashes % 2 === 0) return end;
  }
  return json.length;
}

/** Valid JSON, with each number that JavaScript would change, such as a 64-bit id, turned into text. */
export function quoteBigNumbers(json: string): string {
  let quoted = '';
  let from = 0;
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === QUOTE) at = endOfString(json, at);
    else if (code === 0x2d || (code >= 0x30 && code <= 0x39)) {
      NUMBER.lastIndex = at;
      const token = NUMBER.exec(json)?.[0] ?? '-';
      const text = asText(token);
      if (text !== undefined) {
        quoted += `${json.slice(from, at)}"${text}"`;
        from = at + token.length;
      }
      at += token.length - 1;
    }
  }
  return quoted + json.slice(from);
}

/**
 * A number is whole when each of its digits is written, as in `9007199254740993` or `9007199254740993.0`.
 * One such as `6.02e23` is a measurement, and stays a number unless it is too large to be one.
 */
function asText(token: string): string | undefined {
  const size = Math.abs(Number(token));
  if (size <= Number.MAX_SAFE_INTEGER) return undefined;
  const [, whole = '', fraction = '', exponent = '0'] = /^(-?\d+)(?:\.(\d+))?(?:[eE]\+?(\d+))?$/.exec(token) ?? [];
  const shift = Number(exponent);
  if (whole !== '' && shift <= fraction.length && /^0*$/.test(fraction.slice(shift)))
    return (whole + fraction.slice(0, shift)).replace(/^(-?)0+/, '$1');
  return Number.isFinite(size) ? undefined : token;
}

/** How many values the text holds, each array and object included. For text that is not JSON, it is a guess. */
export function countValues(json: string): number {
  let count = 1;
  let justOpened = false;
  for (let at = 0; at < json.length; at++) {
    const char = json.charAt(at);
    if (char <= ' ') continue;
    if (char === ',' || (justOpened && char !== ']' && char !== '}')) count++;
    if (char === '"') at = endOfString(json, at);
    justOpened = char === '[' || char === '{';
  }
  return count;
}

/** A small value takes twenty times its text in memory, so this is asked before parsing. */
export function hasMoreValuesThan(most: number, json: string): boolean {
  return json.length > most && countValues(json) > most;
}
