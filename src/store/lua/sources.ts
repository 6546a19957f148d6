import { readdirSync, readFileSync } from 'node:fs';

const STORE = new URL('..', import.meta.url);

/**
 * Every Lua file, by its path under `store/`. The build replaces this module with its value, so that the package reads
 * no file, and can itself be bundled.
 */
export const SOURCES: Record<string, string> = Object.fromEntries(
  readdirSync(STORE, { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.lua'))
    .map((path) => [path, readFileSync(new URL(path, STORE), 'utf8')]),
);
