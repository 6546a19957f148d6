import { open, stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { StepherdError } from '../base/errors.ts';
import type { Source } from '../client/backlogs/row-checker.ts';
import type { Row } from '../run/backlog.ts';
import { encodingOf, readText } from './decode.ts';
import { readCsv } from './read-csv.ts';
import { readJson } from './read-json.ts';
import { type Reader, startOf } from './reader.ts';
import { explainFileError } from './system-errors.ts';

export interface OpenOptions {
  /** Columns that the file should have. They help to find the header; the client reports any that are missing. */
  expect?: string[];
  /** A workbook's sheet, by name or by number from 1. Needed when several hold data. */
  sheet?: string | number;
}

export interface RowsFile extends Source {
  /** Each pass starts from the first row. A broken line throws when it is reached. */
  rows: AsyncIterable<Row>;
  placeOf(row: object): string | undefined;
}

/** The rows of a CSV, TSV, JSON Lines, JSON or xlsx file, to spread into `fleet.backlogs.start`. */
export async function openRows(path: string, options: OpenOptions = {}): Promise<RowsFile> {
  const reader = await readerFor(path, options).catch(explainFileError(`Cannot read ${path}`));
  const lines = new WeakMap<object, number>();
  return {
    ...(reader.columns && { columns: reader.columns }),
    rows: {
      async *[Symbol.asyncIterator]() {
        for await (const batch of reader.batches()) {
          for (const { row, line } of batch) {
            lines.set(row, line);
            yield row;
          }
        }
      },
    },
    placeOf(row) {
      const line = lines.get(row);
      return line === undefined ? undefined : reader.place(line);
    },
  };
}

const ZIP = '504b0304';
const OLD_OFFICE = 'd0cf11e0';

// The format is judged by content first: exports often have the wrong extension, or none.
async function readerFor(path: string, { expect = [], sheet }: OpenOptions): Promise<Reader> {
  const refuse = (fault: string): StepherdError => new StepherdError('invalid', `${path} ${fault}`);
  const stats = await stat(path);
  if (!stats.isFile()) throw refuse('is a folder or a pipe. Give the path of a file.');

  const signature = await signatureOf(path);
  if (signature === ZIP) return (await import('./read-xlsx.ts')).readXlsx(path, stats.size, expect, sheet);
  if (signature === OLD_OFFICE)
    throw refuse('is an old .xls workbook, or has a password. Save it as .xlsx without one, or as CSV.');
  if (sheet !== undefined) throw refuse('is not a workbook, so it has no sheets. Leave the sheet out.');

  const encoding = await encodingOf(path);
  const text = (): AsyncIterable<string> => readText(path, encoding);
  const start = (await startOf(text, 1000)).trimStart();
  if (start === '') throw refuse('is empty: a backlog needs at least one row.');
  const isBinary = start.slice(0, 100).split('\0').length > 6;
  if (isBinary || /^(%PDF-|<\?xml|<!doctype|<html|<table)/i.test(start))
    throw refuse('is not CSV, TSV, JSON Lines, JSON or xlsx. Save it as one of these, and text as UTF-8.');

  const extension = extname(path).toLowerCase();
  const isJson = /^\.(json|jsonl|ndjson)$/.test(extension) || /^(\[\s*)?\{\s*"/.test(start);
  return isJson ? readJson(text, start, stats.size) : readCsv(text, expect, /^\.(tsv|tab)$/.test(extension));
}

async function signatureOf(path: string): Promise<string> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(4)).finally(() => file.close());
  return buffer.toString('hex');
}
