import writeWorkbook from 'write-excel-file/node';
import { StepherdError } from '../base/errors.ts';
import { number } from '../base/figures.ts';
import type { Json } from '../base/json.ts';
import { textOf } from '../client/backlogs/template.ts';
import type { Values } from './layout.ts';

const EXCEL = { columns: 16_384, cellChars: 32_767, digits: 15 };
/** A workbook is built in memory. With five columns at least, this also keeps within Excel's 1,048,576 rows. */
const MOST = { cells: 2_000_000, chars: 100_000_000 };
const CUT_MARK = '… [cut to fit Excel: export as CSV or JSON Lines for all of it]';

type Cell = string | number | boolean | null;

export async function* writeXlsx(header: string[], batches: AsyncIterable<Values[]>): AsyncGenerator<Buffer> {
  if (header.length > EXCEL.columns) throw tooLarge(`${EXCEL.columns} columns`);
  const rows = [header.map(toCell)];
  let chars = 0;
  for await (const batch of batches) {
    for (const values of batch) {
      const cells = values.map(toCell);
      rows.push(cells);
      for (const cell of cells) if (typeof cell === 'string') chars += cell.length;
    }
    if (rows.length * header.length > MOST.cells) throw tooLarge(`${number(MOST.cells)} cells`);
    if (chars > MOST.chars) throw tooLarge(`${number(MOST.chars)} characters`);
  }
  yield await writeWorkbook(rows, { sheet: 'Results', stickyRowsCount: 1 }).toBuffer();
}

function toCell(value: Json | undefined): Cell {
  if (typeof value === 'boolean') return value;
  // Excel would show the last digits of a longer id as zeros.
  if (typeof value === 'number' && Math.abs(value) < 10 ** EXCEL.digits) return value;
  const text = textOf(value);
  const fitted = text.length > EXCEL.cellChars ? text.slice(0, EXCEL.cellChars - CUT_MARK.length) + CUT_MARK : text;
  return escapeForExcel(fitted.toWellFormed()) || null;
}

/** The library drops what XML cannot hold. Excel's own form for it is `_x001B_`, so such text is escaped too. */
function escapeForExcel(text: string): string {
  const code = (char: string): string => `_x${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`;
  // The library looks texts up in a plain object, so `constructor` as it stands would corrupt the workbook.
  if (text in Object.prototype) return text.replace(/^./, code);
  return text.replace(/_(?=x[\da-fA-F]{4})|(?![\t\n])[\p{Cc}\p{NChar}\ufffd]/gu, (char) => char.replace(/./gs, code));
}

function tooLarge(limit: string): StepherdError {
  const message = `An xlsx export may have ${limit}, and this has more. Export as CSV or JSON Lines, which have no limit.`;
  return new StepherdError('too_large', message);
}
