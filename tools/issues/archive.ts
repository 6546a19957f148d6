import { readdir, readFile, stat } from 'node:fs/promises';
import { join, parse } from 'node:path';
import { ToolError } from 'stepherd';
import { z } from 'zod';
import { isHidden, readText } from '../files/folder.ts';

const MOST_BYTES_AN_ISSUE = 100_000;

export interface Issue {
  id: string;
  title: string;
  body: string;
  state?: string;
}

const id = z.union([z.string(), z.number()]);
const exported = z
  .object({
    number: id.optional(),
    id: id.optional(),
    title: z.string(),
    body: z.string().nullish(),
    state: z.string().optional(),
  })
  .refine(({ number, id }) => (number ?? id) !== undefined)
  .transform(
    ({ number, id, title, body, state }): Issue => ({ id: String(number ?? id), title, body: body ?? '', state }),
  );

/** The issues of a folder, one a text file, or of a JSON or JSON Lines file. Read each time, so never stale. */
export async function readIssues(path: string): Promise<Issue[]> {
  try {
    return (await stat(path)).isDirectory() ? await readFolder(path) : parseExport(await readFile(path, 'utf8'));
  } catch (cause) {
    const wanted = 'a folder of text files, or JSON with a number and a title for each';
    throw new ToolError('no_issues', `The existing issues cannot be read. They must be ${wanted}.`, { cause });
  }
}

async function readFolder(folder: string): Promise<Issue[]> {
  const issues: Issue[] = [];
  for (const name of (await readdir(folder)).filter((name) => !isHidden(name))) {
    const page = await readText(join(folder, name), 0, MOST_BYTES_AN_ISSUE).catch(() => undefined); // not a text file
    if (!page) continue;
    const [title = '', ...body] = page.text.trim().split('\n');
    issues.push({ id: parse(name).name, title: title.replace(/^#+/, '').trim(), body: body.join('\n').trim() });
  }
  return issues;
}

function parseExport(file: string): Issue[] {
  const text = file.trim();
  const lines = (): string[] => text.split('\n').filter((line) => line.trim());
  return z.array(exported).parse(text.startsWith('[') ? JSON.parse(text) : lines().map((line) => JSON.parse(line)));
}
