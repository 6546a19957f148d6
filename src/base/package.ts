import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

/**
 * The folder of the running package, which has the examples and the templates. Paths to our own files start here,
 * because the build moves modules: this one is two folders deep both in `src/` and in `dist/`.
 */
export const PACKAGE_FOLDER = resolve(fileURLToPath(new URL('../..', import.meta.url)));

/** Node runs a program with no loader, so it is the built file, whether the caller is the source or the build. */
export function programPath(name: 'cli/main' | 'cli/demo/tether' | 'local/keeper'): string {
  return join(PACKAGE_FOLDER, 'dist', `${name}.js`);
}

export interface Manifest {
  version?: string;
  scripts?: Record<string, string>;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
}

export function readManifest(folder: string): Manifest {
  return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
}
