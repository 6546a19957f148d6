import Papa from 'papaparse';
import { StepherdError } from '../base/errors.ts';
import { formatBytes, LIMITS } from '../base/limits.ts';
import { countBreaks } from './decode.ts';
import { commonest, countExpected, HEAD_LINES, hasContent, type Line } from './header.ts';
import { atLine, faultAt, type Reader, startOf, type Text } from './reader.ts';
import { Table } from './table.ts';

const SEPARATORS = [',', ';', '\t', '|'];
/** Excel's way to state the separator, as a first line. */
const STATED = /^"?sep=(.)"?[,;\t ]*\n/i;
const SAMPLE_CHARS = 250_000;
/** The score that a separator gains for each expected column name. It outweighs every other sign. */
const NAMED = 10;
const QUOTE_ADVICE = 'Close the quote, and double any quote inside the cell ("").';

export async function readCsv(text: Text, expect: string[], namedTsv: boolean): Promise<Reader> {
  const sample = await startOf(text, SAMPLE_CHARS);
  const stated = STATED.exec(sample)?.[1];
  const separator = stated ?? findSeparator(sample, expect, namedTsv ? '\t' : ',');
  const lines = (): AsyncIterable<Line[]> => linesOf(text, separator, stated ? 2 : 1);

  let head: Line[] = [];
  for await (const batch of lines()) {
    head = head.concat(batch).slice(0, HEAD_LINES);
    if (head.length === HEAD_LINES) break;
  }
  const table = new Table(head, expect, atLine);

  return {
    columns: table.columns,
    place: atLine,
    async *batches() {
      for await (const batch of lines()) {
        // Some programs leave out empty cells at the end of a line, but a lone cell is a piece of another row.
        const stray = batch.find(({ cells, number }) => cells.length === 1 && number > table.header.number);
        if (stray && table.columns.length > 1)
          throw faultAt(
            atLine(stray.number),
            `there is 1 cell, but the header has ${table.columns.length}. ` +
              'Put quotes round a cell that holds a line break, or delete the line if it is not a row.',
          );
        yield table.rowsOf(batch);
      }
    },
  };
}

/** Papa Parse's own guess is misled by title rows, and never says that it is unsure. */
function findSeparator(sample: string, expect: string[], usual: string): string {
  const [best, next] = SEPARATORS.map((separator) => ({ separator, fit: fitOf(sample, separator, expect) }))
    .filter(({ fit }) => fit > 0)
    .sort((a, b) => b.fit - a.fit || Number(b.separator === usual) - Number(a.separator === usual));
  if (!best) return usual;
  if (best.fit !== next?.fit || (best.separator === usual && (usual === '\t' || best.fit >= NAMED)))
    return best.separator;
  throw new StepherdError(
    'invalid',
    `The cells could be separated by ${JSON.stringify(best.separator)} or by ${JSON.stringify(next.separator)}. ` +
      `Say which in a first line such as sep=${next.separator}`,
  );
}

/** Expected names count most, then the share of lines with the same number of cells, then that number. */
function fitOf(sample: string, separator: string, expect: string[]): number {
  const lines = parse(sample, separator, false)
    .data.map((cells, number) => ({ cells, number }))
    .filter(hasContent)
    .slice(0, HEAD_LINES);
  const widths = lines.map(({ cells }) => cells.length);
  const width = commonest(widths.filter((cells) => cells > 1));
  const share = widths.filter((cells) => cells === width).length / widths.length;
  const named = Math.max(0, ...lines.map((line) => countExpected(line, expect)));
  // Titles come first. A separator that only turns up here and there below them is text.
  const table = widths.slice(widths.findIndex((cells) => cells > 1));
  const split = table.filter((cells) => cells > 1).length;
  const splitsTable = (widths[0] ?? 0) > 1 || (split > 1 && split >= 0.75 * table.length);
  return named * NAMED + (splitsTable ? share + width / 1e6 : 0);
}

/** The lines that are not empty, some at a time. */
async function* linesOf(text: Text, separator: string, firstLine: number): AsyncGenerator<Line[]> {
  let pending = '';
  let unfinished = 0;
  let number = 1;

  function take(moreToCome: boolean): Line[] {
    const { data, errors, meta } = parse(pending, separator, moreToCome);
    pending = pending.slice(meta.cursor);
    unfinished = pending.length;
    const lines = data.map((cells, index) => {
      if (errors[0]?.row === index)
        throw faultAt(atLine(number), `a cell opens a quote that is not closed at its end. ${QUOTE_ADVICE}`);
      const line = { cells, number };
      number += cells.reduce((breaks, cell) => breaks + countBreaks(cell), 1);
      return line;
    });
    return lines.filter((line) => line.number >= firstLine && hasContent(line));
  }

  for await (const piece of text()) {
    pending += piece;
    // An unfinished line is parsed again only once it has doubled, which keeps the time linear.
    if (pending.length < 2 * unfinished) continue;
    yield take(true);
    if (unfinished > LIMITS.goalBytes)
      throw faultAt(
        atLine(number),
        `the row is over ${formatBytes(LIMITS.goalBytes)}, or opens a quote that is not closed. ${QUOTE_ADVICE}`,
        'too_large',
      );
  }
  yield take(false);
}

function parse(text: string, delimiter: string, moreToCome: boolean): Papa.ParseResult<string[]> {
  return new Papa.Parser({ delimiter, newline: '\n' }).parse(text, 0, moreToCome);
}
