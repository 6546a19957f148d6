import { join } from 'node:path';
import { strToU8, unzipSync, zipSync } from 'fflate';
import writeWorkbook from 'write-excel-file/node';
import { openRows } from '../../src/rows/index.ts';
import { scratchFolder } from '../support/scratch.ts';

export function fileOf(name, content) {
  return join(scratchFolder({ [name]: content }), name);
}

export async function rowsAt(path, options?) {
  const rows = [];
  for await (const row of (await openRows(path, options)).rows) rows.push(row);
  return rows;
}

export const read = (name, content, options?) => rowsAt(fileOf(name, content), options);

export const workbookOf = (grid) => writeWorkbook(grid).toBuffer();

/** The workbook with the text of one of its parts changed. */
export function edited(workbook, part, change) {
  const parts = unzipSync(workbook);
  return zipSync({ ...parts, [part]: strToU8(change(Buffer.from(parts[part]).toString())) });
}

export const resultsOf = (results) =>
  async function* () {
    for (const result of results) yield { status: 'completed', reason: null, costUsd: 0.01, output: 'ok', ...result };
  };
