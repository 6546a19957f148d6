import { existsSync, mkdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startTemporaryRedis } from '../../src/local/index.ts';
import { ask, callInProcess, isAlive, scratchFolder, serverPid, socketOf } from './processes.ts';

test('a temporary Redis is private, takes arguments, and leaves nothing when closed', async () => {
  const { url, close } = await startTemporaryRedis({ args: ['--maxmemory', '1mb'] });
  onTestFinished(close);
  const pid = await serverPid(url);
  expect(await ask(url, 'config', 'get', 'port')).toEqual(['port', '0']);
  expect(await ask(url, 'config', 'get', 'maxmemory')).toEqual(['maxmemory', '1048576']);
  expect(statSync(dirname(socketOf(url))).mode & 0o777).toBe(0o700);

  await close();
  expect(isAlive(pid)).toBe(false);
  expect(existsSync(dirname(socketOf(url)))).toBe(false);
});

test('it does not outlive a parent that is killed, and starts under a deep TMPDIR', async () => {
  const TMPDIR = join(scratchFolder(), 'deep'.repeat(40));
  mkdirSync(TMPDIR);
  const parent = await callInProcess('startTemporaryRedis', [{}], { TMPDIR });
  const pid = await serverPid(parent.url);

  await parent.signalGroup('SIGKILL');
  await expect.poll(() => isAlive(pid) || existsSync(dirname(socketOf(parent.url)))).toBe(false);
});

test("a server that cannot start fails with the server's own words", async () => {
  await expect(startTemporaryRedis({ args: ['--no-such-setting', '1'] })).rejects.toMatchObject({
    code: 'unavailable',
    message: expect.stringContaining('no-such-setting'),
  });
});
