import { readFile } from 'node:fs/promises';
import { StepherdError } from '../../base/errors.ts';
import { checkTurns } from './script.ts';
import type { Turn } from './turns.ts';

/** Reads a script from a file that holds a JSON array of turns. */
export async function loadScript(path: string): Promise<Turn[]> {
  let turns: unknown;
  try {
    turns = JSON.parse(await readFile(path, 'utf8'));
  } catch (cause) {
    throw new StepherdError(
      'invalid',
      `The script ${path} cannot be read (${(cause as Error).message}). Give a file that holds a JSON array of turns.`,
      { cause },
    );
  }
  return checkTurns(turns, `The script ${path}`);
}
