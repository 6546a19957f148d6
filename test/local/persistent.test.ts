import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { findRedisProgram, openLocalRedis } from '../../src/local/index.ts';
import { ask, callInProcess, isAlive, scratchFolder, serverPid, socketOf } from './processes.ts';

async function open(folder, create = true) {
  const redis = await openLocalRedis(folder, { create });
  onTestFinished(() => redis?.close());
  return redis;
}
const openInProcess = (folder, env) => callInProcess('openLocalRedis', [folder, { create: true }], env);

test('a command that only reads creates no store', async () => {
  const folder = scratchFolder();
  expect(await open(folder, false)).toBeUndefined();
  expect(readdirSync(folder)).toEqual([]);
});

test('data outlives the server, in a private, ignored store of a deep folder', async () => {
  const folder = join(scratchFolder(), 'a "deep" $folder é#%'.repeat(10));
  mkdirSync(folder);
  const first = await open(folder);
  const pid = await serverPid(first.url);
  await ask(first.url, 'set', 'goal', 'kept');
  await first.close();

  expect(isAlive(pid)).toBe(false);
  expect(statSync(join(folder, '.stepherd')).mode & 0o777).toBe(0o700);
  expect(readFileSync(join(folder, '.stepherd/.gitignore'), 'utf8')).toBe('*\n');
  expect(await ask((await open(folder, false)).url, 'get', 'goal')).toBe('kept');
});

test('commands started at once share one server, which stops when the last has died', async () => {
  const folder = scratchFolder();
  const commands = await Promise.all([1, 2, 3, 4].map(() => openInProcess(folder)));
  const pids = await Promise.all(commands.map(({ url }) => serverPid(url)));
  expect(new Set(pids).size).toBe(1);

  await Promise.all(commands.map((command) => command.signalGroup('SIGKILL')));
  await expect.poll(() => isAlive(pids[0]) || existsSync(socketOf(commands[0].url))).toBe(false);
});

test.each(['SIGINT', 'SIGKILL'])('%s to the command that started it leaves it to the others', async (signal) => {
  const folder = scratchFolder();
  const starter = await openInProcess(folder);
  const pid = await serverPid(starter.url);
  const other = await open(folder);

  await starter.signalGroup(signal);
  await (await open(folder)).close();
  expect(await serverPid(other.url)).toBe(pid);
  await other.close();
  await expect.poll(() => isAlive(pid)).toBe(false);
});

test('a server that is killed comes back at the same address with its data', async () => {
  const { url } = await open(scratchFolder());
  await ask(url, 'set', 'goal', 'kept');
  const pid = await serverPid(url);
  process.kill(pid, 'SIGKILL');

  await expect.poll(() => serverPid(url)).not.toBe(pid);
  await expect.poll(() => ask(url, 'get', 'goal')).toBe('kept');
});

test('commands that come as others go lose no write', async () => {
  const folder = scratchFolder();
  const visit = async () => {
    const { url, close } = await open(folder);
    await ask(url, 'incr', 'visits');
    await close();
  };
  await Promise.all([1, 2, 3].map(() => visit().then(visit).then(visit).then(visit)));
  expect(await ask((await open(folder)).url, 'get', 'visits')).toBe('12');
});

test("the server is not given the command's secrets", async () => {
  const folder = scratchFolder();
  const { command, env } = await findRedisProgram();
  const wrapper = join(folder, 'redis-server');
  const script = `env >> '${folder}/env'; LD_LIBRARY_PATH='${env.LD_LIBRARY_PATH ?? ''}' exec '${command}' "$@"`;
  writeFileSync(wrapper, `#!/bin/sh\n${script}\n`, { mode: 0o700 });

  await openInProcess(folder, { STEPHERD_REDIS_SERVER: wrapper, ANTHROPIC_API_KEY: 'not-for-redis' });
  expect(readFileSync(join(folder, 'env'), 'utf8')).not.toContain('not-for-redis');
});

test('a store that is a link to somewhere else is refused', async () => {
  const folder = scratchFolder();
  symlinkSync(scratchFolder(), join(folder, '.stepherd'));
  await expect(open(folder)).rejects.toThrow(/is a file or a link/);
});

test('damaged data is reported, and left as it is', async () => {
  const folder = scratchFolder();
  await (await open(folder)).close();
  const log = join(folder, '.stepherd/appendonlydir/appendonly.aof.1.incr.aof');
  writeFileSync(log, 'damaged\n');

  await expect(open(folder)).rejects.toMatchObject({
    code: 'unavailable',
    message: expect.stringMatching(/append only/),
  });
  expect(readFileSync(log, 'utf8')).toBe('damaged\n');
});
