import { readFileSync } from 'node:fs';
import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { refusedAs } from '../governing/scenes.ts';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { restore } from './keys.mjs';
import { agentOf, GOALS, turnsOf } from './writes-scene.mjs';

const DONE = say('Done.');

/** A namespace of format 1, with the heartbeat of one of its workers. */
async function olderFleet(livesMs) {
  const fleet = await fleetOf({ agents: [agentWith()], script: () => DONE, workers: 0 });
  const { redis, key } = fleet.store;
  const info = { id: 'old', host: 'elsewhere', pid: 1, startedAt: new Date().toISOString(), agents: [] };
  await redis.set(key('format'), 1);
  await redis.hset(key('workers'), 'old', `${Date.now() + livesMs} ${JSON.stringify(info)}`);
  return { fleet, format: () => redis.get(key('format')), retire: () => redis.hdel(key('workers'), 'old') };
}

test('a worker waits for the last older one, says so, and then raises the format', async () => {
  const { fleet, format, retire } = await olderFleet(600_000);
  await fleet.startWorker();
  await fleet.enqueue({ agent: 'helper', goal: 'Go', id: 'a' });
  for (let times = 0; times < 2; times += 1) await fleet.send('a', 'Only once.', { messageId: 'm1' });
  expect((await fleet.get('a')).unread).toBe(1);
  await refusedAs(fleet.wait('a', { timeoutMs: 1000 }), 'timeout');
  expect((await fleet.status()).agents).toMatchObject([{ held: expect.stringMatching(/waiting for.*older/) }]);
  expect([await format(), fleet.claude.requests]).toEqual(['1', []]);

  await retire();
  expect(await fleet.wait('a')).toMatchObject({ status: 'completed' });
  expect([await format(), (await fleet.status()).agents[0].held]).toEqual(['2', null]);
});

test('an older worker that has died is not waited for', async () => {
  const { fleet, format } = await olderFleet(-1);
  await fleet.startWorker();
  // After an outage a living one seems dead too, for a moment.
  expect(await format()).toBe('1');
  await expect.poll(format, { timeout: 20_000 }).toBe('2');
});

test('a worker can be closed while it waits, and leaves the format alone', async () => {
  const { fleet, format } = await olderFleet(600_000);
  await (await fleet.startWorker()).close();
  expect([await format(), (await fleet.status()).workers]).toMatchObject(['1', [{ id: 'old' }]]);
});

test('a hold of format 1, which could be for a month, ends with the upgrade', async () => {
  const { fleet } = await olderFleet(-1);
  const MONTH_MS = 30 * 24 * 3_600_000;
  await fleet.enqueue({ agent: 'helper', goal: 'Go', id: 'a' });
  await fleet.store.redis.hset(fleet.store.key('holds'), 'claude-opus-5-6', Date.now() + MONTH_MS);
  await fleet.store.queue('helper').rateLimit(MONTH_MS);
  await fleet.startWorker();
  expect(await fleet.wait('a')).toMatchObject({ status: 'completed' });
});

test('no write of format 1 is made again after a restart, whatever its input, and a new one is made', async () => {
  const paid = [];
  const fleet = await fleetOf({
    agents: [agentOf((tool, { cents }) => paid.push([tool, cents.cents]))],
    script: ({ goal }) => [
      ...turnsOf(goal, 'pay once more'),
      ...(goal === 'classy' ? [callTool('classy', { cents: 9900 })] : []),
      DONE,
    ],
    workers: 0,
  });
  // Written by the last release of format 1, from writes-scene.mjs.
  await restore(fleet.store.redis, JSON.parse(readFileSync(new URL('format-1-writes.json', import.meta.url), 'utf8')));
  await fleet.startWorker();

  for (const id of GOALS) {
    await fleet.redrive(id, { restart: true });
    expect(await fleet.wait(id)).toMatchObject({ id, status: 'completed' });
  }
  await fleet.approve('approved', (await fleet.get('approved')).pending[0].callId);
  expect(await fleet.wait('approved', { until: 'ended' })).toMatchObject({ status: 'completed', toolErrors: 0 });
  expect(paid).toEqual([
    ['classy', 9900],
    ['approved', undefined],
  ]);
});
