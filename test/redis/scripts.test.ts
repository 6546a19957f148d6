import { expect, test } from 'vitest';
import { openRedis } from '../../src/store/redis/connection.ts';
import { gate } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { startNode } from '../support/topologies.ts';
import { fleetOn, owned } from './setup.ts';

test('every call to a script that Redis refuses to keep gets the real refusal, whoever defined the script', async () => {
  const node = await owned(startNode());
  const redis = await openRedis(node.url, 'worker');
  redis.defineCommand('count', { numberOfKeys: 1, lua: "#!lua\nreturn redis.call('INCR', KEYS[1])" });
  const countAtOnce = () =>
    Promise.all(Array.from({ length: 8 }, () => redis.count(['n']).catch(({ message }) => message.split(' ')[0])));

  await node.admin.replicaof('127.0.0.1', node.port);
  const refusals = await countAtOnce();
  await node.admin.replicaof('NO', 'ONE');
  const counts = await countAtOnce();
  redis.disconnect();

  expect(refusals).toEqual(Array(8).fill('READONLY'));
  expect(counts.sort()).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
});

test('the results of once calls that end while Redis is read-only are all saved', async () => {
  const node = await owned(startNode());
  const { opened, open } = gate();
  const { enqueueMany, paid, expectPaid, warnings } = await fleetOn(node.url, { pay: () => opened });
  const ids = await enqueueMany(8);
  await until(() => paid.length === ids.length);

  await node.admin.replicaof('127.0.0.1', node.port);
  open('ok');
  await until(() => warnings(/READONLY/).length > 0);
  const began = Number(await node.info('uptime_in_seconds'));
  await until(async () => Number(await node.info('uptime_in_seconds')) >= began + 3); // past the lock
  await node.admin.replicaof('NO', 'ONE');

  await expectPaid(ids);
});

test.for([
  ['beginning a write', 'writes:a'],
  ['saving a reply', 'step:a'],
  ['claiming', 'paused'],
])("a script's own error in %s ends the run as internal_error, and a redrive finishes it", async ([, key]) => {
  const node = await owned(startNode());
  const { fleet, enqueue, addWorker, paid } = await fleetOn(node.url, { workers: 0 });
  await enqueue('a');
  await node.admin.set(`{stepherd}:${key}`, 'of the wrong type');
  await addWorker();

  await until(async () => (await node.admin.hget('{stepherd}:run:a', 'status')) === 'failed');
  await node.admin.del(`{stepherd}:${key}`);
  expect((await fleet.deadLetters.list()).items).toMatchObject([{ id: 'a', reason: 'internal_error' }]);
  const { events } = await fleet.timeline('a');
  expect(events.at(-1).detail).toContain('WRONGTYPE');

  await fleet.redrive('a');
  expect(await fleet.wait('a', { until: 'ended' })).toMatchObject({ status: 'completed' });
  expect(paid).toEqual(['a']);
});

test("a client is told that a script's own error is no outage, and other calls go on", async () => {
  const node = await owned(startNode());
  const { enqueue } = await fleetOn(node.url, { workers: 0 });
  await node.admin.set('{stepherd}:run:a', 'of the wrong type');
  const [broken, fine] = await Promise.allSettled([enqueue('a'), enqueue('b')]);

  expect(fine.value).toBe('b');
  expect(broken.reason.code).toBeUndefined();
  expect(broken.reason.message).toMatch(/scripts failed in Redis \(WRONGTYPE.*Redis itself is working/);
  expect(broken.reason.message).not.toContain('REDIS_URL');
});
