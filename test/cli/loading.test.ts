import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readSettings } from '../../src/cli/settings.ts';
import { expectError, jobFile, projectWith, toolFile } from './project.ts';

test.for([
  ['a syntax error', { 'jobs/helper.ts': '\nexport default {;' }, /jobs\/helper\.ts:2: Syntax error/],
  ['a syntax error in a tool', { 'tools/look.ts': 'const = 1;' }, /tools\/look\.ts:1: Syntax error/],
  ['a wrong field of a tool', { 'tools/look.ts': toolFile(undefined, 'write') }, /tools\/look\.ts:4: .*"look".*effect/],
  ['a wrong field of an agent', { 'jobs/helper.ts': jobFile('no good') }, /jobs\/helper\.ts:4: .*name/],
  ['a missing import', { 'tools/look.ts': "import './gone.ts';" }, /tools\/look\.ts.*gone\.ts/],
  ['a thrown string', { 'jobs/helper.ts': "throw 'no database';" }, /jobs\/helper\.ts: no database/],
  ['no agent', { 'jobs/notes.ts': 'export const a = 1;' }, /jobs\/notes\.ts exports no agent/],
  ['one name twice', { 'jobs/other.ts': jobFile() }, /helper\.ts and jobs\/other\.ts both define the agent "helper"/],
])('%s is reported with its file', async ([, files, pattern]) => {
  expectError(await (await projectWith({ files })).cli(['run', 'helper', 'Hello']), pattern);
});

test('--jobs names the folder, in which JavaScript loads and tests are skipped', async () => {
  const skipped = 'throw new Error("loaded")';
  const files = {
    'agents/a.js': jobFile('a'),
    'agents/b.mjs': jobFile('b'),
    'agents/a.test.ts': skipped,
    'agents/_shared.ts': skipped,
  };
  const { cli } = await projectWith({ files });

  expectError(await cli(['run', 'c', 'Hello', '--jobs', 'agents']), /choose from a, b\./);
  expectError(await cli(['run', 'c', 'Hello', '--jobs', 'gone']), /no folder .*gone.*stepherd init/);
});

test('a Redis that is not there is named, without its password', async () => {
  const { cli, folder } = await projectWith();
  expectError(
    await cli(['status', '--redis-url', `unix://${join(folder, 'gone.sock')}`]),
    /Cannot use Redis at .*gone\.sock/,
  );
  const misspelt = await cli(['status'], { env: { REDIS_URL: 'redsi://:hunter2@cache' } });
  expectError(misspelt, /REDIS_URL is not valid/);
  expect(misspelt.stderr).not.toContain('hunter2');
});

async function settingsOf(file, env = {}, flags = {}) {
  const { folder } = await projectWith({ files: { '.env': file } });
  const before = { cwd: process.cwd(), env: process.env };
  onTestFinished(() => {
    process.chdir(before.cwd);
    process.env = before.env;
  });
  process.chdir(folder);
  process.env = env;
  return readSettings(flags);
}

test('a flag wins over the environment, which wins over .env, and empty is unset', async () => {
  const file = 'PORT=1\nHOST=file\nSTEPHERD_NAMESPACE=file\nREDIS_URL=\nSTEPHERD_RETENTION_DAYS=2';
  const settings = await settingsOf(file, { PORT: '2', HOST: 'env', STEPHERD_NAMESPACE: '' }, { port: '3' });
  expect(settings).toMatchObject({
    port: 3,
    host: 'env',
    namespace: 'file',
    redisUrl: undefined,
    retentionMs: 172_800_000,
  });
});

test.for(['utf8', 'utf16le'])('.env is read as Windows saves it, in %s', async (encoding) => {
  const file = Buffer.from('\ufeffPORT=8080\r\nSTEPHERD_JOBS="my jobs é"\r\n', encoding);
  expect(await settingsOf(file)).toMatchObject({ port: 8080, jobs: 'my jobs é' });
});

test.for([
  ['STEPHERD_LOCK_MS=15s', {}, /^STEPHERD_LOCK_MS is not valid: use a whole number/],
  ['STEPHERD_LOG_LEVEL=loud', {}, /^STEPHERD_LOG_LEVEL is not valid/],
  ['ANTHROPIC_API_KEY=“sk-1”', {}, /^ANTHROPIC_API_KEY is not valid/],
  ['', { concurrency: '0' }, /^--concurrency is not valid/],
])('the bad setting %j %j is named', async ([file, flags, pattern]) => {
  await expect(settingsOf(file, {}, flags)).rejects.toThrow(pattern);
});
