/** A backlog keeps its `input` and `out` paths, and their `host`, so that later commands know both. */
import { hostname } from 'node:os';
import { relative, resolve, sep } from 'node:path';
import { StepherdError } from '../../base/errors.ts';
import { number, plural } from '../../base/figures.ts';
import type { Fleet } from '../../client/fleet.ts';
import { checkOutput, writeRows } from '../../rows/index.ts';
import type { Backlog } from '../../run/backlog.ts';
import { EXIT } from '../exit.ts';
import { note } from '../print/terminal.ts';

type Files = Backlog['files'];

export function filesToStart(input: string, out: string | undefined): Promise<Files> {
  return withOutput({ input: resolve(input) }, out);
}

/** Anyone who can write to Redis can set a stored path, so it is only trusted within this folder. */
export function filesToResume(
  { name, files }: Backlog,
  { out, wait }: { out?: string; wait?: boolean },
): Promise<Files> {
  if (out || !wait) return withOutput(files, out);
  if (!files.out || isHere(files)) return withOutput(files, files.out);
  const where = files.host === hostname() ? 'outside this folder' : `on ${files.host}`;
  const message = `The backlog "${name}" was to be exported to ${files.out}, ${where}: say where to write it with --out.`;
  throw new StepherdError('invalid', message);
}

export function isHere({ host, out = '' }: Files): boolean {
  return host === hostname() && resolve(out).startsWith(resolve('.') + sep);
}

export async function exportBacklog(
  fleet: Fleet,
  backlog: Backlog,
  path: string,
): Promise<{ rows: number; completed: number }> {
  const written = await writeRows(path, backlog, () => fleet.backlogs.rows(backlog.name), {
    input: backlog.files.input,
  });
  const { rows, completed } = written;
  note(`Wrote ${plural(rows, 'row')} to ${relative('.', path)}, ${number(completed)} completed.`);
  if (completed < rows) process.exitCode = EXIT.notCompleted;
  return written;
}

async function withOutput(files: Files, out: string | undefined): Promise<Files> {
  if (!out) return files;
  await checkOutput(out, { input: files.input });
  return { ...files, out: resolve(out), host: hostname() };
}
