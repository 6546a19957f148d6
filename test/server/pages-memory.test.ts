import { Queue } from 'bullmq';
import { callTool, say } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { projectWith } from '../cli/project.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';

const VIEWERS = 12;

/** Far less heap than the viewers would need if each held what it looks at. */
async function smallServer(fleet) {
  const token = 'o'.repeat(40);
  const { start } = await projectWith({ env: { REDIS_URL: fleet.redisUrl, STEPHERD_OPERATOR_TOKEN: token } });
  const server = start(['serve', '--port', '0'], { env: { NODE_OPTIONS: '--max-old-space-size=160' } });
  const [url] = await server.says(/http:\/\/127\.0\.0\.1:\d+/);
  const read = async (path) => {
    const response = await fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
    expect(response.status, path).toBe(200);
    return response.text();
  };
  const readByAll = async (path) => (await Promise.all(Array.from({ length: VIEWERS }, () => read(path))))[0];
  return { read, readByAll };
}

test('many people open a run of 40 MB at once, and its pages lead through every step', async () => {
  const fetchPage = spyTool('fetch', 'read', () => 'x'.repeat(4e6), { toModel: () => 'saved' });
  const fleet = await fleetOf({
    agents: [agentWith([fetchPage])],
    script: ({ step }) => (step <= 10 ? callTool('fetch', { step }) : say('Done.')),
  });
  await fleet.run('Fetch', { id: 'r' });
  const { read, readByAll } = await smallServer(fleet);
  const linkOn = (page, label) => new RegExp(`href="([^"]+)">${label}<`).exec(page)?.[1];

  const latest = await readByAll('/runs/r');
  expect((await readByAll(linkOn(latest, '[\\d,]+ more characters'))).length).toBeGreaterThan(4e6);

  for (const [start, onward] of [
    ['/runs/r', 'Earlier'],
    [linkOn(latest, 'First'), 'Later'],
  ]) {
    const steps = new Set();
    for (let path = start; path; ) {
      const page = await read(path);
      for (const [step] of page.matchAll(/(?<=Step )\d+(?=<)/g)) steps.add(step);
      path = linkOn(page, onward);
    }
    expect(steps.size, onward).toBe(11);
  }
});

test('many people open the board on large goals at once', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  const goals = new Queue(fleet.store.goalsQueue().name, { connection: fleet.store.redis });
  onTestFinished(() => goals.close());
  await goals.pause();
  const payload = `{"agent":"helper","goal":[${'{},'.repeat(3e6)}{}]}`;
  for (let count = 0; count < 5; count += 1) {
    await fleet.store.redis.hset(goals.toKey((await goals.add('goal', {})).id), 'data', payload);
  }
  const { readByAll } = await smallServer(fleet);

  const { queues } = JSON.parse(await readByAll('/board/api/queues?activeQueue=new+goals'));

  expect(queues[0].jobs).toMatchObject(Array(5).fill({ data: { note: expect.stringContaining('8.6 MB') } }));
});
