import { existsSync, readFileSync, statSync } from 'node:fs';
import { StepherdError } from '../base/errors.ts';
import { loadDotenv } from '../base/libraries.cjs';
import { decodeText } from '../rows/decode.ts';

/** Fills in what the environment leaves unset or empty, so that users' tools and the SDK see the file's values too. */
export function loadEnvFile(path: string): void {
  // A folder named .env is usually a Python environment, and is ignored.
  if (!existsSync(path) || statSync(path).isDirectory()) return;
  for (const [name, value] of Object.entries(loadDotenv().parse(readText(path)))) {
    if (value && !process.env[name]?.trim()) process.env[name] = value;
  }
}

function readText(path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    throw new StepherdError('invalid', `Cannot read ${path} (${(error as Error).message}): fix it or move it away.`);
  }
}
