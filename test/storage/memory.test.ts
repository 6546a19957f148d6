import { request } from 'node:http';
import fc from 'fast-check';
import { callTool, say } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { ByteBudget } from '../../src/base/byte-budget.ts';
import { projectWith } from '../cli/project.ts';
import { apiOf } from '../server/api-setup.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';

const MB = 2 ** 20;
const TOKEN = 'o'.repeat(20);
const headers = { authorization: `Bearer ${TOKEN}` };
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** The address of a server whose heap is far smaller than all that the test asks of it. */
async function smallServer(fleet) {
  const { start } = await projectWith({ env: { REDIS_URL: fleet.redisUrl, STEPHERD_OPERATOR_TOKEN: TOKEN } });
  const serve = start(['serve', '--port', '0'], { env: { NODE_OPTIONS: '--max-old-space-size=200' } });
  return (await serve.says(/http:\/\/127\.0\.0\.1:\d+/))[0];
}

/** The run `large` has ten results of 2 MB. */
async function fleetWithLargeRun() {
  const fetchPage = spyTool('fetch', 'read', () => 'x'.repeat(2 * MB), { toModel: () => 'saved' });
  const script = ({ step }) => (step > 10 ? say('Done.') : callTool('fetch', { page: step }));
  const fleet = await fleetOf({ agents: [agentWith([fetchPage])], script });
  await fleet.run('Fetch', { id: 'large' });
  return fleet;
}

async function lengthOf(response) {
  let bytes = 0;
  for await (const piece of response.body) bytes += piece.length;
  return bytes;
}

test('a budget is passed only by a task that is alone, and every task has its turn', async () => {
  const tasks = fc.array(fc.record({ megabytes: fc.integer({ min: 1, max: 15 }), givesUp: fc.boolean() }));
  await fc.assert(
    fc.asyncProperty(fc.scheduler(), tasks, async (scheduler, given) => {
      const budget = new ByteBudget(10 * MB);
      let held = 0;
      const work = async ({ megabytes, givesUp }) => {
        const stop = new AbortController();
        if (givesUp) scheduler.schedule(Promise.resolve()).then(() => stop.abort());
        const release = await budget.take(megabytes * MB, stop.signal).catch(() => undefined);
        if (!release) return expect(givesUp).toBe(true);
        held += megabytes;
        expect(held).toBeLessThanOrEqual(Math.max(10, megabytes));
        await scheduler.schedule(Promise.resolve());
        held -= megabytes;
        release();
        release();
      };
      await scheduler.waitFor(Promise.all(given.map(work)));
      expect(budget.isWanted).toBe(false);
    }),
    { seed: 16, numRuns: 100 },
  );
});

test('a server takes many large bodies at once, and refuses one with too many values', async () => {
  const url = await smallServer(await fleetOf({ agents: [agentWith()], script: [], workers: 0 }));
  const post = async (body) => (await fetch(`${url}/v1/runs`, { method: 'POST', headers, body })).status;
  const large = Buffer.from(JSON.stringify({ agent: 'helper', id: 'same', goal: 'x'.repeat(9 * MB) }));

  expect((await times(16, () => post(large))).sort()).toEqual([...Array(15).fill(200), 201]);
  expect(await post(`{"agent": "helper", "goal": [${'{},'.repeat(8_000_000)}{}]}`)).toBe(413);
  expect(await post(`{${Array.from({ length: 2000 }, (_, index) => `"${index}": 0`)}}`)).toBe(413);
});

test('uploads that have stalled give way to one that is waiting', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], script: [], workers: 0 });
  const url = await smallServer(fleet);
  const stalled = () =>
    new Promise((cut) => {
      const upload = request(`${url}/v1/runs`, { method: 'POST', headers: { ...headers, 'content-length': 32 * MB } });
      onTestFinished(() => void upload.destroy());
      upload.on('error', cut).write(' '.repeat(MB));
    });
  await Promise.race([stalled(), stalled(), stalled(), stalled()]);

  const body = JSON.stringify({ agent: 'helper', goal: 'x'.repeat(MB) });
  expect(await fetch(`${url}/v1/runs`, { method: 'POST', headers, body })).toMatchObject({ status: 201 });
});

test('a server gives a large run to many readers, past those that have stopped reading', async () => {
  const url = `${await smallServer(await fleetWithLargeRun())}/v1/runs/large`;
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const stalled = await times(16, () => fetch(`${url}/calls`, { headers, signal: stop.signal }));

  const read = async (path) => lengthOf(await fetch(`${url}/${path}`, { headers }));
  const lengths = await times(16, (index) => read(index % 2 ? 'events' : 'calls'));

  expect(Math.min(...lengths)).toBeGreaterThan(20 * MB);
  expect(stalled.map(({ status }) => status)).toEqual(Array(16).fill(200));
});

test('a run that is read in slices, or in pages of few bytes, has the same events', async () => {
  const fleet = await fleetWithLargeRun();
  const ids = (events) => events.map(({ id }) => id);
  const all = ids((await fleet.timeline('large')).events);

  const watched = [];
  for await (const { id } of fleet.watch('large')) watched.push(id);
  expect(watched).toEqual(all);

  for (const maxBytes of [1, 5 * MB]) {
    const [forwards, backwards] = [[], []];
    for (let page = { cut: true }; page.cut; forwards.push(...ids(page.events)))
      page = await fleet.timeline('large', { maxBytes, after: forwards.at(-1) ?? -1 });
    for (let page = { cut: true }; page.cut; backwards.unshift(...ids(page.events)))
      page = await fleet.timeline('large', { maxBytes, before: backwards[0] });
    expect([forwards, backwards]).toEqual([all, all]);
    expect((await fleet.timeline('large', { maxBytes })).events.length).toBeLessThan(6);
  }
});

test('a page of runs with large answers ends early, and its cursor leads to the rest', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], script: [say('Done.')], workers: 0 });
  await times(60, async (index) => {
    await fleet.enqueue({ agent: 'helper', id: String(index), goal: 'Hello' });
    await fleet.store.redis.hset(fleet.store.key(`run:${index}`), 'output', JSON.stringify('x'.repeat(200_000)));
  });

  const first = await fleet.list({ limit: 1000 });
  const second = await fleet.list({ limit: 1000, cursor: first.cursor });

  expect([first.items.length, second.items.length, second.cursor]).toEqual([50, 10, null]);
});

test('a worker with a small heap runs a backlog of large rows, which are then listed a few at a time', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], script: [say('Done.')], workers: 0 });
  const html = 'x'.repeat(1.5 * MB);
  const rows = Array.from({ length: 80 }, (_, id) => ({ id, html }));
  await fleet.backlogs.start({ name: 'b', agent: 'helper', goal: 'Row {{id}}', idColumn: 'id', maxUsd: 50, rows });
  const { start } = await projectWith({ script: [say('Done.')], env: { REDIS_URL: fleet.redisUrl } });
  const worker = start(['worker'], { env: { NODE_OPTIONS: '--max-old-space-size=120' } });

  expect(await Promise.race([fleet.backlogs.wait('b'), worker.ended])).toMatchObject({ rows: { completed: 80 } });

  const { body } = await (await apiOf(fleet)).operator('GET /v1/backlogs/b/rows?cursor=70');
  expect([body.items.map(({ id }) => id).join(), body.cursor]).toEqual(['70,71,72,73,74,75', '76']);
});
