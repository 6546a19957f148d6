import { stringify as csvText } from 'csv-stringify/sync';
import { stringify } from '../base/json.ts';
import { textOf } from '../client/backlogs/template.ts';
import type { Values } from './layout.ts';

export type Writer = (header: string[], batches: AsyncIterable<Values[]>) => AsyncIterable<string | Buffer>;

const COULD_BE_FORMULA = /^(?:[\t\r]|[\s\0]*[=+\-@＝＋－＠])/;
const PLAIN_NUMBER = /^[+-]?(?:\d+(?:[.,]\d+)*|\.\d+)(?:e[+-]?\d+)?$/i;

export function csvWriter(delimiter: string): Writer {
  // Any separator is quoted, since a spreadsheet may split on another than ours.
  const options = { delimiter, record_delimiter: '\r\n', quoted_match: /[,;\t\r\n]/ };
  const linesOf = (rows: Values[]): string =>
    csvText(
      rows.map((values) => values.map((value) => neutralise(textOf(value)))),
      options,
    );
  return async function* (header, batches) {
    // Without a byte order mark, Excel reads UTF-8 as Windows-1252.
    yield `\ufeff${linesOf([header])}`;
    for await (const batch of batches) yield linesOf(batch);
  };
}

// The library's `escape_formulas` would also mark the text -5.
function neutralise(text: string): string {
  return COULD_BE_FORMULA.test(text) && !PLAIN_NUMBER.test(text) ? `'${text}` : text;
}

/** Field by field, since an object would put a name such as `2026` first. */
export async function* writeJsonLines(header: string[], batches: AsyncIterable<Values[]>): AsyncGenerator<string> {
  const keys = header.map((name) => stringify(name));
  const fieldsOf = (values: Values): string[] =>
    values.flatMap((value, index) => (value === undefined ? [] : `${keys[index]}:${stringify(value)}`));
  for await (const batch of batches) yield batch.map((values) => `{${fieldsOf(values).join(',')}}\n`).join('');
}
