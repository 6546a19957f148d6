import { execFile, spawnSync } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { scratchFolder } from './processes.ts';

const built = (path) => JSON.stringify(new URL(`../../dist/${path}`, import.meta.url));

// It runs with a private disk of one megabyte as its folder.
const PROGRAM = `
  import { rmSync, writeFileSync } from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  const { openLocalRedis } = await import(${built('local/index.js')});
  const { connect } = await import(${built('index.js')});
  const redis = await openLocalRedis('.', { create: true });
  const fleet = await connect({ redisUrl: redis.url });
  const enqueue = () => fleet.enqueue({ agent: 'helper', id: 'a', goal: 'x'.repeat(50_000) });

  try { writeFileSync('filler', Buffer.alloc(2e6)); } catch {}
  const { code, message } = await enqueue().catch((error) => error);
  rmSync('filler');
  while (!(await enqueue().catch(() => false))) await sleep(100);
  console.log(JSON.stringify({ code, message, status: (await fleet.get('a')).status }));
  await fleet.close();
  await redis.close();`;

test('a full disk is named as the cause, and the store goes on once there is space', async ({ skip }) => {
  const folder = scratchFolder();
  const mount = ['mount', '-t', 'tmpfs', '-o', 'size=1m', 'tmpfs', folder];
  if (spawnSync('unshare', ['-rm', ...mount]).status !== 0)
    skip('This test needs "unshare -rm", to mount a small disk.');

  const inside = `${mount.join(' ')} && cd ${folder} && exec "$0" --input-type=module -e "$1"`;
  const { stdout } = await promisify(execFile)('unshare', ['-rm', 'sh', '-c', inside, process.execPath, PROGRAM]);

  const seen = JSON.parse(stdout);
  expect(seen).toEqual({ code: 'unavailable', message: expect.stringContaining('its disk is full'), status: 'queued' });
  expect(seen.message).not.toContain('REDIS_URL');
});
