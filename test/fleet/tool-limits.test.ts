import { setTimeout as sleep } from 'node:timers/promises';
import { ToolError } from 'stepherd';
import { callTool, callTools } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { updateLease } from '../../src/store/limits/tool-limits.ts';
import { projectOf } from '../docs/examples.ts';
import { agentWith, fleetOf, gate, resultsSent, spyTool } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { DONE, enqueue } from './setup.ts';

const fleetWith = (tool, options = {}) =>
  fleetOf({ agents: [agentWith([tool])], script: [callTool(tool.name), DONE], ...options });
const parked = (fleet, id) => until(async () => (await fleet.get(id)).reason === 'tool_limit');
const intents = async ({ store }, id) =>
  (await store.redis.hkeys(store.key(`step:${id}`))).filter((field) => field.startsWith('intent:'));
const busy = () => {
  throw new ToolError('busy', 'Try again.', { retryable: true });
};

test('100 reads in one reply, on two workers, keep to the concurrency, and a write still comes after them', async () => {
  let [running, most] = [0, 0];
  const looked = [];
  const look = async (_input, { runId }) => {
    most = Math.max(most, ++running);
    await sleep(30);
    running -= 1;
    looked.push(runId);
  };
  const read = spyTool('read', 'read', look, { concurrency: 3 });
  const write = spyTool('write', 'once', (_input, { runId }) => looked.filter((id) => id === runId).length);
  const reads = Array.from({ length: 100 }, (_, n) => ['read', { n }]);
  const script = [callTools(...reads, ['write']), DONE];
  const fleet = await fleetOf({ agents: [agentWith([read, write])], script, workers: 2, concurrency: 1 });

  const runs = await Promise.all([fleet.run('One'), fleet.run('Two')]);
  expect(runs).toMatchObject(Array(2).fill({ status: 'completed', toolErrors: 0 }));
  expect(most).toBeLessThanOrEqual(3);
  expect(read.execute).toHaveBeenCalledTimes(200);
  expect(write.execute.mock.results.map(({ value }) => value)).toEqual([100, 100]);
});

test('no span of the window holds more attempts than the limit', async () => {
  const starts = [];
  const tool = spyTool('send', 'keyed', () => starts.push(Date.now()), { rateLimit: { max: 3, perMs: 400 } });
  const fleet = await fleetWith(tool, { workers: 2 });
  await Promise.all(Array.from({ length: 12 }, (_, n) => fleet.run(`Goal ${n}`)));

  expect(starts).toHaveLength(12);
  for (let n = 3; n < 12; n += 1) expect(starts[n] - starts[n - 3]).toBeGreaterThanOrEqual(400);
});

test.each(['read', 'once'])('retries of a %s call count, and parking earns it no more of them', async (effect) => {
  const tool = spyTool('send', effect, busy, { rateLimit: { max: 1, perMs: 1800 } });
  const fleet = await fleetWith(tool);
  await enqueue(fleet, 'a');
  await parked(fleet, 'a');

  expect(await fleet.wait('a')).toMatchObject({ status: 'completed', toolErrors: 1 });
  expect(tool.execute).toHaveBeenCalledTimes(3);
  expect(resultsSent(fleet.claude)[0].content).toContain('busy');
});

test('a once call that waits has no intent, and its run holds no slot', async () => {
  const tool = spyTool('pay', 'once', undefined, { rateLimit: { max: 1, perMs: 600_000 } });
  const fleet = await fleetWith(tool, { concurrency: 1 });
  await fleet.run('Use up the limit');
  for (const id of ['a', 'b']) {
    await enqueue(fleet, id);
    await parked(fleet, id);
    expect(await intents(fleet, id)).toEqual([]);
  }
  await fleet.cancel('a');
  expect((await fleet.wait('a')).status).toBe('cancelled');
  expect(tool.execute).toHaveBeenCalledTimes(1);
});

test('a call that has timed out keeps its place until it ends, however short the lease', async () => {
  const { opened, open } = gate();
  const tool = spyTool('look', 'read', () => opened, { concurrency: 1, timeoutMs: 500 });
  const fleet = await fleetWith(tool, { lockMs: 1500 });
  expect((await fleet.run('Time out')).toolErrors).toBe(1);
  await enqueue(fleet, 'next');
  await parked(fleet, 'next');
  expect(tool.execute).toHaveBeenCalledTimes(1);

  open('found');
  expect(await fleet.wait('next')).toMatchObject({ status: 'completed', toolErrors: 0 });
});

test('a lease that nobody renews runs out', async () => {
  const tool = spyTool('look', 'read', undefined, { concurrency: 1 });
  const fleet = await fleetWith(tool);
  expect(await updateLease(fleet.store, { id: 'of a dead worker', tool, leaseMs: 500 }, 'asks')).toBe('taken');
  expect(await fleet.run('Look')).toMatchObject({ status: 'completed', toolErrors: 0 });
});

test('a limit that nothing could meet is refused', () => {
  expect(() => spyTool('look', 'read', undefined, { concurrency: 0 })).toThrow(/concurrency/);
  expect(() => spyTool('look', 'read', undefined, { rateLimit: { max: 5 } })).toThrow(/perMs/);
});

test("the manual's tool runs", async () => {
  const tool = await (await projectOf('docs/rate-limits.md')).load('tools/find-company.ts');
  const fleet = await fleetWith(tool, { script: [callTool('find_company', { domain: 'example.com' }), DONE] });
  expect(await fleet.run('Which plan?')).toMatchObject({ status: 'completed', toolErrors: 0 });
});
