import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { subagent } from 'stepherd';
import { callTool, fail } from 'stepherd/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { called, DONE, ended, scene, start } from '../governing/scenes.ts';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';
import { until } from '../support/processes.ts';

const YEAR_MS = 365 * 24 * 3_600_000;
const statusesOf = async (fleet, id) =>
  (await fleet.timeline(id)).events.map((event) =>
    event.type === 'status' ? (event.reason ?? event.status) : event.type,
  );
const delayedJobs = (fleet) => fleet.store.queue('helper').getDelayed();

test('a wait that polls is noted once, however often it looks', async () => {
  const { opened, open } = gate();
  const ship = spyTool('ship', 'once', () => opened, { key: () => 'order_1' });
  const fleet = await scene([ship], [callTool('ship'), DONE]);
  await start(fleet);
  await called(ship);
  const id = await start(fleet);
  await until(async () => (await fleet.store.redis.hget(fleet.store.key(`run:${id}`), 'turn')) > 5);
  expect(await statusesOf(fleet, id)).toEqual(['goal', 'running', 'key_in_use']);

  open('shipped');
  await ended(fleet, id);
  expect(await statusesOf(fleet, id)).toEqual(['goal', 'running', 'key_in_use', 'running', 'step', 'step', 'end_turn']);
});

test('so is a step that is handed back again and again', async () => {
  const fleet = await scene([], [DONE]);
  fleet.claude.outage(fail(429, { headers: { 'retry-after': '0.1' } }));
  const id = await start(fleet);
  await until(() => fleet.claude.requests.length > 5);
  await fleet.cancel(id);
  await ended(fleet, id);
  expect((await statusesOf(fleet, id)).filter((status) => status !== 'running')).toEqual([
    'goal',
    'queued',
    'retry',
    'cancelled',
  ]);
});

test('a delayed job goes as soon as its run no longer needs it', async () => {
  const pay = spyTool('pay', 'once', undefined, { needsApproval: true, approvalTimeoutMs: YEAR_MS });
  const fleet = await scene([pay], [callTool('pay', {}, { id: 'c1' }), DONE]);
  const [later, asking] = [await start(fleet, { delayMs: YEAR_MS }), (await fleet.run('Pay')).id];
  expect(await delayedJobs(fleet)).toHaveLength(2);

  await Promise.all([fleet.cancel(later), fleet.approve(asking, 'c1')]);
  expect(await delayedJobs(fleet)).toEqual([]);
});

test('a job that a worker with a fast clock has put off still runs when its run is due', async () => {
  const fleet = await scene([], [DONE], {}, { workers: 0, lockMs: 600 });
  const id = await start(fleet, { delayMs: 300 });
  await (await delayedJobs(fleet))[0].changeDelay(YEAR_MS);
  await fleet.startWorker();
  expect(await ended(fleet, id)).toMatchObject({ status: 'completed' });
});

test('a journal larger than all that a worker remembers is not read again at each step', async () => {
  const page = 'x'.repeat(15e6);
  const fetchPage = spyTool('fetch', 'read', undefined, { execute: () => page, toModel: () => 'saved' });
  const fleet = await scene(
    [fetchPage],
    ({ step }) => (step > 20 ? DONE : callTool('fetch', { step })),
    {},
    { lockMs: 60_000 },
  );
  expect(await fleet.run('Fetch')).toMatchObject({ status: 'completed' });
  const [, sent] = /total_net_output_bytes:(\d+)/.exec(await fleet.store.redis.info('stats'));
  expect(Number(sent)).toBeLessThan(page.length);
});

test('the first run after Redis has come back empty sends its webhook', async () => {
  const heard = vi.fn();
  const server = createServer(async (request, response) => response.end(heard((await json(request)).run.id)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const webhook = { url: `http://127.0.0.1:${server.address().port}`, secret: `whsec_${btoa('k'.repeat(32))}` };
  const fleet = await scene([], [DONE], {}, { webhook });
  const { redis, key } = fleet.store;

  await redis.multi().flushall().client('KILL', 'TYPE', 'normal').exec();
  await fleet.run('Go', { id: 'first' });
  await expect.poll(() => heard.mock.calls).toEqual([['first']]);
  expect(await redis.get(key('format'))).toBe('2');
});

test('a worker that fails to start leaves no connection open', async () => {
  const fleet = await scene([], [DONE], {}, { workers: 0 });
  const { redis, key } = fleet.store;
  await redis.set(key('group-limits'), 'not a hash');
  await expect(fleet.startWorker()).rejects.toThrow('WRONGTYPE');
  await expect.poll(async () => (await redis.client('LIST')).trim().split('\n').length).toBe(1);
  expect((await fleet.status()).workers).toEqual([]);
});

test("a parent's cost is unknown if a child's is", async () => {
  const scout = subagent(agentWith([], { name: 'scout', model: 'claude-next' }), { description: 'Scouts.' });
  const script = ({ goal }) => (goal === 'Go' ? [callTool('scout', { goal: 'Look' }), DONE] : DONE);
  const fleet = await fleetOf({ agents: [agentWith([scout])], script, claude: { models: ['claude-next'] } });
  expect(await fleet.run('Go')).toMatchObject({ status: 'completed', costUsd: null });
});
