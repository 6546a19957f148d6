import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Queue } from 'bullmq';
import { expect, onTestFinished, test } from 'vitest';
import { projectWith } from '../cli/project.ts';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { scratchFolder } from '../support/scratch.ts';
import { OVERSIZED } from './oversized.mjs';

// Room for the largest goal once, and not twice.
const CAP = '--max-old-space-size=192';
const idle = () => fleetOf({ agents: [agentWith()], workers: 0 });

test('the library and a backlog refuse ten times each limit, under a memory cap', async () => {
  const fleet = await idle();
  const folder = scratchFolder();
  const { goal } = OVERSIZED.goal();
  writeFileSync(join(folder, 'rows.csv'), `id,goal\n1,${goal}\n`);
  writeFileSync(join(folder, 'rows.jsonl'), `{"id":1,"goal":"${goal}"}\n`);
  const program = fileURLToPath(new URL('limits-process.mjs', import.meta.url));

  const { stdout } = await promisify(execFile)(process.execPath, [CAP, program, fleet.redisUrl, folder]);

  const codes = { goal: 'too_large', context: 'too_large', nesting: 'too_large', id: 'invalid' };
  expect(JSON.parse(stdout)).toEqual({
    library: codes,
    backlog: codes,
    files: { csv: 'too_large', jsonl: 'too_large' },
  });
  expect(await fleet.store.redis.keys('*')).toEqual([]);
});

test('a server refuses them over HTTP and from the goals queue, under a memory cap, and goes on', async () => {
  const fleet = await idle();
  const token = 'p'.repeat(40);
  const { start } = await projectWith({ env: { REDIS_URL: fleet.redisUrl, STEPHERD_PRODUCER_TOKEN: token } });
  const [url] = await start(['serve', '--port', '0'], { env: { NODE_OPTIONS: CAP } }).says(/http:\/\/127\.0\.0\.1:\d+/);
  const queue = new Queue(fleet.store.goalsQueue().name, {
    connection: fleet.store.redis.duplicate({ commandTimeout: 50_000, enableOfflineQueue: true }),
  });
  onTestFinished(() => queue.opts.connection.disconnect());
  const post = (goal) =>
    new Promise((resolve, reject) => {
      const headers = { authorization: `Bearer ${token}` };
      const sent = request(`${url}/v1/runs`, { method: 'POST', headers, agent: false }, ({ statusCode }) => {
        resolve(statusCode);
        sent.destroy();
      });
      sent.on('error', reject).end(JSON.stringify(goal));
    });

  const statuses = [];
  for (const make of Object.values(OVERSIZED)) statuses.push(await post({ agent: 'helper', ...make() }));
  for (const make of Object.values(OVERSIZED)) await queue.add('goal', { agent: 'helper', ...make() });

  expect(statuses).toEqual([413, 413, 413, 400]);
  const reasons = async () => (await fleet.deadLetters.list()).items.map(({ reason }) => reason).sort();
  await expect.poll(reasons).toEqual([...Array(3).fill('goal_too_large'), 'malformed_goal']);
  expect(await post({ agent: 'helper', goal: 'Hello' })).toBeLessThan(300);
  expect((await fleet.list()).items).toHaveLength(1);
});
