import { StepherdError } from '../base/errors.ts';
import type { Row } from '../run/backlog.ts';

/** What each file format provides. */
export interface Reader {
  /** Absent where the file has no header. */
  columns?: string[];
  /** The rows from the first, some at a time, each with the number of the line on which it starts. */
  batches(): AsyncIterable<Numbered[]> | Iterable<Numbered[]>;
  place: Place;
}

export interface Numbered {
  row: Row;
  line: number;
}

export type Place = (line: number) => string;

/** A file's text from its start, each time it is called. */
export type Text = () => AsyncIterable<string>;

export const atLine: Place = (line) => `line ${line}`;

export function faultAt(place: string, fault: string, code: 'invalid' | 'too_large' = 'invalid'): StepherdError {
  return new StepherdError(code, `At ${place}: ${fault}`);
}

/** About this many characters from the start of a text. */
export async function startOf(text: Text, chars: number): Promise<string> {
  let start = '';
  for await (const piece of text()) {
    start += piece;
    if (start.length >= chars) break;
  }
  return start;
}
