import { readdir, stat } from 'node:fs/promises';
import { defineTool, type Tool } from 'stepherd';
import { z } from 'zod';
import { isHidden, locate, readText, refusal } from './folder.ts';
import { search } from './search.ts';

const MOST_ENTRIES = 500;
const PAGE_BYTES = 40_000;

const path = z.string().max(1000).describe("Relative to the project's top folder, such as src/index.ts");

/** Tools that list, read and search one folder. They cannot leave it, and refuse dot files. */
export function fileTools(folder: string): Tool[] {
  const listFiles = defineTool({
    name: 'list_files',
    description: `Lists the first ${MOST_ENTRIES} names in one folder of the project. A folder's name ends in a slash.`,
    input: z.object({ path: path.default('.') }),
    effect: 'read',
    async execute({ path }) {
      const real = await locate(folder, path);
      if (!(await stat(real)).isDirectory()) throw refusal('not_a_folder', 'That is not a folder. Use read_file.');
      const names = (await readdir(real, { withFileTypes: true }))
        .filter(({ name }) => !isHidden(name))
        .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name));
      return { names: names.sort().slice(0, MOST_ENTRIES), total: names.length };
    },
  });

  const readFile = defineTool({
    name: 'read_file',
    description: 'Reads a text file of the project. A long one comes in pages: to go on, give "next" as the offset.',
    input: z.object({ path, offset: z.int().nonnegative().default(0).describe('In bytes') }),
    effect: 'read',
    execute: async ({ path, offset }) => readText(await locate(folder, path), offset, PAGE_BYTES),
  });

  const searchFiles = defineTool({
    name: 'search_files',
    description:
      'Finds the lines that hold a text, in any case, in the files under a path. The text is not a pattern. ' +
      'It skips node_modules and links. If "complete" is false there may be more: narrow the text or the path.',
    input: z.object({ text: z.string().min(1).max(200), path: path.default('.') }),
    effect: 'read',
    execute: async ({ text, path }, { signal }) =>
      search(await locate(folder, '.'), await locate(folder, path), text, signal),
  });

  return [listFiles, readFile, searchFiles];
}
