import { randomUUID } from 'node:crypto';
import { access, constants, open, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, extname, join } from 'node:path';
import { StepherdError } from '../base/errors.ts';
import type { Backlog, RowResult } from '../run/backlog.ts';
import { Layout, type Shown, type Values } from './layout.ts';
import { Spool } from './spool.ts';
import { explainFileError } from './system-errors.ts';
import { csvWriter, type Writer, writeJsonLines } from './write-text.ts';

const WRITERS = {
  csv: csvWriter(','),
  tsv: csvWriter('\t'),
  jsonl: writeJsonLines,
  ndjson: writeJsonLines,
  async *xlsx(header, batches) {
    yield* (await import('./write-xlsx.ts')).writeXlsx(header, batches);
  },
} satisfies Record<string, Writer>;

export type OutputFormat = keyof typeof WRITERS;
/** Called once. */
export type Results = () => AsyncIterable<RowResult>;
type Columns = Pick<Backlog, 'columns'>;

export interface Exported {
  rows: number;
  completed: number;
}

/** Writes every row and what became of it, in the format of the extension. The file appears whole or not at all. */
export async function writeRows(
  path: string,
  backlog: Columns,
  results: Results,
  options: { input?: string } = {},
): Promise<Exported> {
  await checkOutput(path, options);
  const target = await targetOf(path);
  const counts = { rows: 0, completed: 0 };
  async function* counted(): AsyncGenerator<RowResult> {
    for await (const result of results()) {
      counts.rows++;
      if (result.status === 'completed') counts.completed++;
      yield result;
    }
  }
  const content = streamRows(formatOf(path), backlog, counted, dirname(target));
  await replaceFile(target, content).catch(explainFileError(`Cannot write ${path}`));
  return counts;
}

/** The same export as pieces, for a download. Nothing comes until all results are read; they wait in `folder`. */
export async function* streamRows(
  format: OutputFormat,
  backlog: Columns,
  results: Results,
  folder: string = tmpdir(),
): AsyncGenerator<string | Buffer> {
  const layout = new Layout(backlog.columns);
  const spool = await Spool.open<Shown>(folder);
  async function* values(): AsyncGenerator<Values[]> {
    for await (const batch of spool.batches()) yield batch.map((shown) => layout.valuesOf(shown));
  }
  try {
    for await (const { cells, status, reason, costUsd, output } of results()) {
      const shown = { cells, status, reason, costUsd, output };
      layout.see(shown);
      await spool.add(shown);
    }
    yield* WRITERS[format](layout.header(), values());
  } finally {
    await spool.close();
  }
}

/** Refuses a path that `writeRows` would refuse. Call it before any money is spent. */
export async function checkOutput(path: string, { input }: { input?: string } = {}): Promise<void> {
  const refuse = (fault: string): StepherdError => new StepherdError('invalid', `Cannot write ${path}: ${fault}`);
  const [existing, source] = await Promise.all(
    [path, input].map((file) => (file ? stat(file, { bigint: true }).catch(() => undefined) : undefined)),
  );
  if (existing && existing.dev === source?.dev && existing.ino === source.ino)
    throw refuse('it is the input file. Choose another name.');
  formatOf(path);
  if (path.endsWith('/') || (existing && !existing.isFile())) throw refuse('it is not a file. Choose another name.');
  if (existing) await access(path, constants.W_OK).catch(explainFileError(`Cannot write ${path}`));

  const folder = dirname(await targetOf(path));
  const trial = await Spool.open(folder).catch(explainFileError(`Cannot write ${path} in the folder ${folder}`));
  await trial.close();
}

function formatOf(path: string): OutputFormat {
  const format = extname(path).slice(1).toLowerCase();
  if (Object.hasOwn(WRITERS, format)) return format as OutputFormat;
  throw new StepherdError('invalid', `Cannot write ${path}: its name must end in .csv, .tsv, .jsonl or .xlsx.`);
}

/** A link stays a link: the file behind it is replaced. */
function targetOf(path: string): Promise<string> {
  return realpath(path).catch(() => path);
}

async function replaceFile(path: string, content: AsyncGenerator<string | Buffer>): Promise<void> {
  // The first piece takes longest. The draft file is made only after it, so that Ctrl-C seldom leaves one behind.
  const first = await content.next();
  const draft = join(dirname(path), `.stepherd-${randomUUID()}.tmp`);
  try {
    const existing = await stat(path).catch(() => undefined);
    const file = await open(draft, 'wx', existing?.mode);
    try {
      if (existing) await file.chmod(existing.mode);
      await writeFile(file, first.value ?? '');
      await writeFile(file, content);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(draft, path);
  } finally {
    await content.return(undefined);
    await rm(draft, { force: true });
  }
}
