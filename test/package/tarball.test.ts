import { exec } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { standIn, startDemo } from '../demo/demo.ts';
import { scratchFolder } from '../support/scratch.ts';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const run = (cwd, command) =>
  promisify(exec)(command, { cwd }).catch((error) => expect.fail(`${error.message}\n${error.stdout}`));

test('the packed tarball starts a project whose test and types pass, and plays the demo', async () => {
  const project = scratchFolder({
    'package.json': '{ "dependencies": { "stepherd": "0.1.0" } }',
    'consumer.mts': `
      import { startTestFleet } from 'stepherd/testing';
      const run = await (await startTestFleet({ agents: [] })).run('Hello');
      // @ts-expect-error
      run.status satisfies number;`,
  });
  const installed = await install(await pack(), project);
  expect(existsSync(join(installed, 'dist/stale.js'))).toBe(false);

  const main = join(installed, manifest.bin.stepherd);
  await run(project, `"${main}" init`);
  expect((await run(project, 'npm test')).stdout).toMatch(/pass 1\b/);
  const strict = '--strict --noEmit --module nodenext --allowImportingTsExtensions --types node';
  await run(project, `"${resolve('node_modules/.bin/tsc')}" ${strict} jobs/support.ts consumer.mts`);

  const demo = startDemo(['--live'], { cwd: project, main, env: (await standIn()).env });
  expect([await demo.status, demo.stderr]).toEqual([0, '']);
  expect(demo.stdout).toMatch(/no loop to stop.*one new refund/s);
  expect(demo.stdout).not.toContain('scripted model');
}, 180_000);

/** In a copy, because packing builds, and other tests are running from dist/. */
async function pack() {
  const copy = scratchFolder({ 'dist/stale.js': '' });
  const sources = ['package.json', 'tsconfig.json', 'tsconfig.build.json', 'scripts', 'src', ...manifest.files];
  for (const path of sources.filter((path) => path !== 'dist')) cpSync(path, join(copy, path), { recursive: true });
  symlinkSync(resolve('node_modules'), join(copy, 'node_modules'));
  await run(copy, 'npm pack');
  return join(copy, `stepherd-${manifest.version}.tgz`);
}

/** As npm would, but with no network: only the declared dependencies are there, as links to ours. */
async function install(tarball, project) {
  const installed = join(project, 'node_modules/stepherd');
  mkdirSync(installed, { recursive: true });
  await run(installed, `tar -xzf "${tarball}" --strip-components=1`);
  for (const name of [...Object.keys(manifest.dependencies), '@types/node']) {
    mkdirSync(dirname(join(project, 'node_modules', name)), { recursive: true });
    symlinkSync(resolve('node_modules', name), join(project, 'node_modules', name));
  }
  return installed;
}
