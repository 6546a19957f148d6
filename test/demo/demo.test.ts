import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { scratchFolder } from '../support/scratch.ts';
import { standIn, startDemo } from './demo.ts';

test("the demo plays its scenes, and touches neither the user's Redis nor their key", async () => {
  const users = await fleetOf({ agents: [agentWith()], workers: 0 });
  const cwd = scratchFolder({ '.env': 'STEPHERD_LOCK_MS=soon' });
  const env = { REDIS_URL: users.redisUrl, ANTHROPIC_API_KEY: 'users-key', ANTHROPIC_BASE_URL: users.claude.url };
  const demo = startDemo([], { cwd, env });

  expect([await demo.status, demo.stderr]).toEqual([0, '']);
  expect(demo.stdout).toMatch(/Model +scripted/);
  expect(demo.stdout).toContain('one refund: re_1, $49.00 of ch_2');
  expect(demo.stdout).toMatch(/failed \(repeated_calls\).*Unresolved.*dead-letter queue/s);
  expect(demo.stdout).toMatch(/SIGKILL to worker (.).*finished by worker (?!\1).*one new refund: re_2/s);
  expect(demo.stdout).toMatch(/Nothing has been paid.*stepherd approve.*approved by ops.*re_3, \$450.00/s);
  expect(demo.stdout).toMatch(/0001 +Charged twice +billing +yes.*All 12 rows completed.*no row twice/s);
  expect(demo.stdout).not.toContain('\x1b');
  expect(users.claude.requests).toEqual([]);
  expect(await users.status()).toMatchObject({ agents: [], workers: [] });
  expect(readdirSync(cwd)).toEqual(['.env']);
});

test('it fails when what it claims did not happen', async () => {
  const { env } = await standIn([say('I refunded it, honestly.')]);
  const demo = startDemo(['--live'], { cwd: scratchFolder(), env });
  expect(await demo.status).toBe(1);
  expect(demo.stderr).toMatch(/not so: .*one refund: none/);
});

test('--live reads .env, and ends with the cause when the key is missing or refused', async () => {
  const { claude, env } = await standIn();
  claude.outage(fail(401));
  const place = { cwd: scratchFolder(), env: { ANTHROPIC_BASE_URL: env.ANTHROPIC_BASE_URL } };
  const keyless = startDemo(['--live'], place);
  expect(await keyless.status).toBe(1);
  expect(keyless.stderr).toMatch(/^error: .*set ANTHROPIC_API_KEY.*\n$/);

  writeFileSync(join(place.cwd, '.env'), 'ANTHROPIC_API_KEY=wrong');
  const refused = startDemo(['--live'], place);
  expect(await refused.status).toBe(1);
  expect(refused.stderr).toMatch(/^error: The workers cannot ask Claude.*\n$/);
});

test.each([
  ['SIGINT', 130],
  ['SIGKILL', null],
])('no worker outlives a demo that gets %s', async (signal, status) => {
  const demo = startDemo([], { cwd: scratchFolder() });
  await expect.poll(() => demo.stdout).toContain('Step 1');
  const pids = demo.stdout.match(/(?<=pid )\d+/g).map(Number);
  expect(pids.filter(isRunning)).toHaveLength(2);

  demo.child.kill(signal);
  expect(await demo.status).toBe(status);
  await expect.poll(() => pids.filter(isRunning)).toEqual([]);
});

function isRunning(pid) {
  try {
    process.kill(pid, 0);
    // In a container, nothing may be there to reap an orphan that has ended.
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
