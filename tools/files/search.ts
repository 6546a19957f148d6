import { readdir, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { isHidden, readText } from './folder.ts';

const MOST_FILES = 5000;
const MOST_BYTES_A_FILE = 1_000_000;
const MOST_MATCHES = 50;
const CHARS_AROUND = 100;

export interface Found {
  matches: { path: string; line: number; text: string }[];
  /** False if a limit was met, so that there may be more. */
  complete: boolean;
}

/** The lines under `start` that hold `text`. It takes no pattern from the model, as one can run for ever. */
export async function search(root: string, start: string, text: string, signal: AbortSignal): Promise<Found> {
  const wanted = text.toLowerCase();
  const matches: Found['matches'] = [];
  let complete = true;
  let files = 0;

  for await (const file of (await stat(start)).isDirectory() ? filesUnder(start) : [start]) {
    signal.throwIfAborted();
    if (++files > MOST_FILES) return { matches, complete: false };
    const page = await readText(file, 0, MOST_BYTES_A_FILE).catch(() => undefined); // binary, or unreadable
    if (page?.next) complete = false;

    for (const [index, line] of page?.text.split('\n').entries() ?? []) {
      const at = line.toLowerCase().indexOf(wanted);
      if (at < 0) continue;
      if (matches.length === MOST_MATCHES) return { matches, complete: false };
      const excerpt = line.slice(Math.max(at - CHARS_AROUND, 0), at + text.length + CHARS_AROUND);
      matches.push({ path: relative(root, file), line: index + 1, text: excerpt.trim() });
    }
  }
  return { matches, complete };
}

/** Follows no link, so it can neither leave the folder nor go round in a circle. */
async function* filesUnder(folder: string): AsyncGenerator<string> {
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
    if (isHidden(entry.name) || entry.name === 'node_modules') continue;
    if (entry.isDirectory()) yield* filesUnder(join(folder, entry.name));
    if (entry.isFile()) yield join(folder, entry.name);
  }
}
