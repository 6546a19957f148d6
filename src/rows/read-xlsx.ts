import { readFile } from 'node:fs/promises';
import readWorkbook from 'read-excel-file/node';
import { StepherdError } from '../base/errors.ts';
import { findColumn } from '../client/backlogs/template.ts';
import { withPlainBreaks } from './decode.ts';
import { type Cell, HEAD_LINES, hasContent, type Line } from './header.ts';
import type { Place, Reader } from './reader.ts';
import { Table } from './table.ts';
import { checkWorkbookSize, prepareWorkbook } from './workbook.ts';

interface Sheet {
  name: string;
  lines: Line[];
}

export async function readXlsx(
  path: string,
  bytes: number,
  expect: string[],
  sheet?: string | number,
): Promise<Reader> {
  checkWorkbookSize(bytes);
  const { name, lines } = chooseSheet(await sheetsOf(await readFile(path), path), sheet);
  const place: Place = (line) => `row ${line} of sheet ${JSON.stringify(name)}`;
  const table = new Table(lines.slice(0, HEAD_LINES), expect, place);
  return {
    columns: table.columns,
    place,
    *batches() {
      for (const line of lines) yield table.rowsOf([line]);
    },
  };
}

async function sheetsOf(zip: Buffer, path: string): Promise<Sheet[]> {
  try {
    const sheets = await readWorkbook(prepareWorkbook(zip), { trim: false, parseNumber });
    return sheets.map(({ sheet, data }) => ({
      name: sheet,
      lines: data.map((cells, index) => ({ cells: cells.map(toCell), number: index + 1 })).filter(hasContent),
    }));
  } catch (cause) {
    if (cause instanceof StepherdError) throw cause;
    const message = `${path} is damaged, or is not an xlsx workbook. Save it again as .xlsx, or as CSV.`;
    throw new StepherdError('invalid', message, { cause });
  }
}

function chooseSheet(sheets: Sheet[], wanted: string | number | undefined): Sheet {
  const list = (some: Sheet[]): string => some.map(({ name }) => JSON.stringify(name)).join(', ');
  if (wanted === undefined) {
    const used = sheets.filter(({ lines }) => lines.length > 0);
    if (used.length <= 1) return used[0] ?? { name: '', lines: [] };
    const message = `Several sheets hold data: ${list(used)}. Say which sheet to read.`;
    throw new StepherdError('invalid', message, { fields: ['sheet'] });
  }
  const names = sheets.map(({ name }) => name);
  const named = typeof wanted === 'string' ? findColumn(names, wanted) : undefined;
  const sheet = sheets[named === undefined ? Number(wanted) - 1 : names.indexOf(named)];
  if (sheet) return sheet;
  const message = `The workbook has no sheet ${JSON.stringify(wanted)}. It has: ${list(sheets)}.`;
  throw new StepherdError('invalid', message, { fields: ['sheet'] });
}

function parseNumber(text: string): string | number {
  const number = Number(text);
  if (/^\d+$/.test(text)) return String(number) === text && Number.isSafeInteger(number) ? number : text;
  // Excel stores 17 digits and shows 15: its 0.3 may be 0.30000000000000004.
  return Number(number.toPrecision(15));
}

function toCell(value: unknown): Cell {
  if (value instanceof Date) return isoText(value);
  return typeof value === 'string' ? withPlainBreaks(value) : ((value as Cell | null) ?? '');
}

const DAY_ZERO = Date.UTC(1899, 11, 30);
const DAY_MS = 86_400_000;

/** A workbook's dates have no time zone, so the text has none. The library gives them as UTC. */
function isoText(date: Date): string {
  const ms = Math.round(date.getTime() / 1000) * 1000;
  const [day, time] = new Date(ms).toISOString().slice(0, -5).split('T') as [string, string];
  if (ms >= DAY_ZERO && ms < DAY_ZERO + DAY_MS) return time;
  return time === '00:00:00' ? day : `${day}T${time}`;
}
