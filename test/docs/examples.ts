import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { createJiti } from 'jiti';
import * as stepherd from 'stepherd';
import { onTestFinished } from 'vitest';
import * as zod from 'zod';

const root = fileURLToPath(new URL('../..', import.meta.url));
const run = promisify(execFile);

/** Writes a page's TypeScript examples, each named by its first line, into a project, and checks their types. */
export async function projectOf(page, otherFiles = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'stepherd-docs-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const blocks = [...readFileSync(join(root, page), 'utf8').matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code);
  const examples = Object.fromEntries(blocks.map((code) => [/^\/\/ (\S+\.ts)\n/.exec(code)[1], code]));
  const compilerOptions = {
    strict: true,
    module: 'nodenext',
    types: ['node'],
    noEmit: true,
    allowImportingTsExtensions: true,
    skipLibCheck: true,
  };
  const files = {
    ...examples,
    ...otherFiles,
    'package.json': '{"type":"module"}',
    'tsconfig.json': JSON.stringify({ compilerOptions }),
  };
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(root, join(folder, 'node_modules/stepherd'));
  for (const name of ['zod', '@types', 'bullmq', 'ioredis', 'standardwebhooks'])
    symlinkSync(join(root, 'node_modules', name), join(folder, 'node_modules', name));
  await run(join(root, 'node_modules/.bin/tsc'), ['-p', folder]).catch(({ stdout }) =>
    Promise.reject(new Error(stdout)),
  );

  return {
    folder,
    /** A file's default export, in this process. */
    load: (name) =>
      createJiti(folder, { virtualModules: { stepherd, zod } }).import(join(folder, name), { default: true }),
    /** Runs a file as a program against a test fleet, and gives what it printed. */
    async run(name, fleet, env = {}) {
      const settings = {
        REDIS_URL: fleet.redisUrl,
        ANTHROPIC_BASE_URL: fleet.claude.url,
        ANTHROPIC_API_KEY: 'scripted',
        ...env,
      };
      const jiti = join(root, 'node_modules/.bin/jiti');
      return (await run(process.execPath, [jiti, name], { cwd: folder, env: settings })).stdout;
    },
  };
}
