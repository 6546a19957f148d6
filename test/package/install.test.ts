import { spawnSync } from 'node:child_process';
import { chmodSync, symlinkSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder } from '../support/scratch.ts';

const lock = (version, more) => JSON.stringify({ packages: { '': {}, 'node_modules/a': { version }, ...more } });

test.each([
  ['missing', {}, true],
  ['behind the lock file', { 'node_modules/.package-lock.json': lock('1.0.0') }, true],
  ['current', { 'node_modules/.package-lock.json': lock('2.0.0') }, false],
  ['a link', { 'elsewhere/.package-lock.json': lock('1.0.0') }, false],
])('npm start installs only if it must: node_modules is %s', (state, files, installs) => {
  const cwd = scratchFolder({
    ...files,
    'package-lock.json': lock('2.0.0', { 'node_modules/for-another-system': { version: '1.0.0', optional: true } }),
    'bin/npm': '#!/bin/sh\necho "npm $1"',
  });
  chmodSync(join(cwd, 'bin/npm'), 0o755);
  if (state === 'a link') symlinkSync('elsewhere', join(cwd, 'node_modules'));

  const env = { PATH: join(cwd, 'bin') + delimiter + process.env.PATH };
  const { status, stderr } = spawnSync(process.execPath, [resolve('scripts/install.mjs')], { cwd, env });
  expect([status, stderr.includes('npm ci')]).toEqual([0, installs]);
});
