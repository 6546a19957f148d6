import { StepherdError } from '../base/errors.ts';
import { number } from '../base/figures.ts';
import { parseJson } from '../base/json.ts';
import { hasMoreValuesThan } from '../base/json-text.ts';
import { formatBytes, LIMITS, MOST_PARSED_VALUES } from '../base/limits.ts';
import type { Row } from '../run/backlog.ts';
import { countBreaks } from './decode.ts';
import { atLine, faultAt, type Numbered, type Reader, startOf, type Text } from './reader.ts';

const MOST_ARRAY_BYTES = 100 * 1024 * 1024;
const STRING = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"?/.source;
const STRING_OR_MARK = new RegExp(`${STRING}|[[\\]{},]`, 'g');

/** An array of objects or JSON Lines, whichever the text starts as. */
export function readJson(text: Text, start: string, bytes: number): Reader {
  if (!start.startsWith('[')) return { place: atLine, batches: () => rowsOfLines(text) };
  if (bytes > MOST_ARRAY_BYTES)
    throw new StepherdError(
      'too_large',
      `A JSON array may be ${formatBytes(MOST_ARRAY_BYTES)}, and this is ${formatBytes(bytes)}. ` +
        'Save it as JSON Lines, which has no limit.',
    );
  return { place: atLine, batches: () => rowsOfArray(text) };
}

async function* rowsOfLines(text: Text): AsyncGenerator<Numbered[]> {
  let pending = '';
  let line = 0;
  const rowsOf = (lines: string[]): Numbered[] => lines.flatMap((json) => parseRow(json, ++line));

  for await (const piece of text()) {
    const lines = piece.split('\n');
    lines[0] = pending + lines[0];
    pending = lines.pop() as string;
    yield rowsOf(lines);
    if (pending.length > LIMITS.goalBytes)
      throw faultAt(atLine(line + 1), `the row is over ${formatBytes(LIMITS.goalBytes)}. Shorten it.`, 'too_large');
  }
  yield rowsOf([pending]);
}

/** Each element is parsed by itself, since `JSON.parse` does not say on which line a fault is. */
async function* rowsOfArray(text: Text): AsyncGenerator<Numbered[]> {
  const json = await startOf(text, Number.POSITIVE_INFINITY);
  let from = json.indexOf('[') + 1;
  let line = 1 + countBreaks(json.slice(0, from));
  let depth = 0;

  function take(to: number): Numbered[] {
    const element = json.slice(from, to);
    const startsAt = line + countBreaks(element.slice(0, element.length - element.trimStart().length));
    line += countBreaks(element);
    from = to + 1;
    return parseRow(element, startsAt);
  }

  for (const { 0: token, index } of json.matchAll(STRING_OR_MARK)) {
    if (token === '[' || token === '{') depth++;
    if (token === ']' || token === '}') depth--;
    if (depth === 0 || (depth === 1 && token === ',')) yield take(index);
    if (depth > 0) continue;
    if (token === ']' && json.slice(from).trim() === '') return;
    throw faultAt(atLine(line), 'the array ends here, but the file goes on. It should hold one array of objects.');
  }
  take(json.length);
  throw faultAt(atLine(line), 'the file ends before the array does. Was it cut short?');
}

/** No row for an empty line, or for an object with nothing in it. */
function parseRow(json: string, line: number): Numbered[] {
  const trimmed = json.trim();
  if (trimmed === '') return [];
  if (hasMoreValuesThan(MOST_PARSED_VALUES, trimmed))
    throw faultAt(atLine(line), `the row has over ${number(LIMITS.values)} values. Shorten it.`, 'too_large');
  let value: unknown;
  try {
    value = parseJson(trimmed);
  } catch (error) {
    throw faultAt(
      atLine(line),
      `this is not valid JSON (${(error as Error).message}). Give one object a line, or one array of objects.`,
    );
  }
  if (value === null) return [];
  if (typeof value !== 'object' || Array.isArray(value))
    throw faultAt(atLine(line), 'expected an object, with a field for each column.');

  const row = value as Row;
  return Object.values(row).every((cell) => cell === null || cell === '') ? [] : [{ row, line }];
}
