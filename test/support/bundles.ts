// The tests start hundreds of processes, and these load faster when the libraries are bundled too.
// test/package, test/deploy and test/docs run dist/ as it is shipped.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'rolldown';

const PROGRAMS = { cli: 'dist/cli/main.js', worker: 'test/support/worker-process.mjs' };

/** These look for files of their own as they run. */
const LEFT_IN_PLACE = /^(jiti|@bull-board\/|@modelcontextprotocol\/)/;

export default async function bundlePrograms({ provide }) {
  const root = mkdtempSync(join(tmpdir(), 'bundles-'));
  // Under this name, the CLI does not take them for the user's files when it reads a stack.
  const dir = join(root, 'node_modules');
  provide('programs', { cli: join(dir, 'cli.mjs'), worker: join(dir, 'worker.mjs') });
  if (existsSync(PROGRAMS.cli))
    await build({
      input: PROGRAMS,
      platform: 'node',
      tsconfig: false,
      logLevel: 'silent',
      plugins: [keepPlaces(join(dir, 'cli.mjs'))],
      output: { dir, entryFileNames: '[name].mjs', chunkFileNames: '[name]-[hash].mjs', keepNames: true },
    });
  return () => rmSync(root, { recursive: true });
}

/** Each module still finds the files beside it, but the workers that the CLI forks are bundled too. */
function keepPlaces(cli) {
  const urlOf = (path) => JSON.stringify(pathToFileURL(path));
  return {
    name: 'keep-places',
    resolveId: {
      filter: { id: LEFT_IN_PLACE },
      async handler(...request) {
        return { id: (await this.resolve(...request)).id, external: 'absolute' };
      },
    },
    transform: {
      filter: { code: ['import.meta.url', 'programPath('] },
      handler: (code, path) =>
        code.replaceAll('programPath("cli/main")', JSON.stringify(cli)).replaceAll('import.meta.url', urlOf(path)),
    },
  };
}
