import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder } from '../support/scratch.ts';

const init = (cwd, ...args) =>
  spawnSync(process.execPath, [resolve('dist/cli/main.js'), 'init', ...args], { cwd, encoding: 'utf8' });
const read = (...path) => readFileSync(join(...path), 'utf8');

test('a new folder gets a whole project, with the test that the docs show', () => {
  const folder = join(scratchFolder(), 'my agents');
  expect(init(join(folder, '..'), 'my agents').status).toBe(0);

  expect(readdirSync(folder).sort()).toEqual([
    '.dockerignore',
    '.env.example',
    '.gitignore',
    'Dockerfile',
    'docker-compose.yml',
    'jobs',
    'package.json',
    'test',
    'tools',
  ]);
  expect(read(folder, '.gitignore')).toBe('.env\n.stepherd/\nnode_modules/\n');
  const { type, dependencies } = JSON.parse(read(folder, 'package.json'));
  expect([type, resolve(folder, dependencies.stepherd.replace('file:', ''))]).toEqual(['module', resolve('.')]);
  expect(read('docs/testing.md')).toContain(read(folder, 'test/support.test.mjs'));
});

test('what exists is kept and only added to, however often init runs', () => {
  const manifest = { name: 'shop', scripts: { test: 'jest' }, devDependencies: { stepherd: '0.1.0', zod: '4.0.0' } };
  const folder = scratchFolder({
    'jobs/support.ts': 'mine',
    '.gitignore': '/node_modules\r\nbuild',
    'package.json': JSON.stringify(manifest, null, '\t'),
  });
  expect(init(folder).stdout).toContain('--test test/support.test.mjs');
  expect(init(folder).stdout).not.toMatch(/created|added/);

  expect(read(folder, 'jobs/support.ts')).toBe('mine');
  expect(read(folder, '.gitignore')).toBe('/node_modules\r\nbuild\n.env\n.stepherd/\n');
  expect(read(folder, 'package.json')).toMatch(/^\{\n\t"name"/);
  expect(JSON.parse(read(folder, 'package.json'))).toEqual({
    ...manifest,
    devDependencies: { ...manifest.devDependencies, jiti: expect.any(String) },
  });
});

test.each([
  [{ 'package.json': '{' }, /package\.json is not valid JSON/],
  [{ 'package.json': '{"scripts":1}' }, /package\.json.*scripts/],
  [{ jobs: 'a file' }, /Cannot write the project.*jobs/],
])('what is in the way is named in one line: %j', (files, message) => {
  const { status, stderr } = init(scratchFolder(files));
  expect([status, stderr.trim().split('\n')]).toEqual([1, [expect.stringMatching(message)]]);
});
