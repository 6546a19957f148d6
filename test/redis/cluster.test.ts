import { connect } from 'stepherd';
import { expect, test } from 'vitest';
import { Notices } from '../../src/store/redis/notices.ts';
import { until } from '../support/processes.ts';
import { startCluster } from '../support/topologies.ts';
import { boardOf, fleetOn, onceBack, owned } from './setup.ts';

// In the first, second and last third of the slots.
const NAMESPACES = ['b', 'c', 'a'];

test('namespaces spread over a cluster from any one node, and follow their shard', async () => {
  const { url, nodes, addReplica } = await owned(startCluster({ password: 'hunter2' }));
  await expect(connect({ redisUrl: `${url}/1` })).rejects.toThrow(/database number/);
  const scenes = await Promise.all(NAMESPACES.map((namespace) => fleetOn(url, { namespace, concurrency: 4 })));

  for (const [index, { enqueueMany, expectPaid }] of scenes.entries()) {
    await expectPaid(await enqueueMany(3));
    const tags = (await nodes[index].admin.keys('*')).map((key) => /{(.*?)}/.exec(key)[1]);
    expect([...new Set(tags)]).toEqual([NAMESPACES[index]]);
  }
  const { fleet, enqueue, enqueueMany, expectPaid, addWorker, paid } = scenes[2];
  expect(await boardOf(fleet)).toContain('helper');

  // The checks are of the namespace's own shard, not of the node in the address.
  await nodes[2].admin.config('SET', 'maxmemory-policy', 'allkeys-lru');
  await expect(addWorker()).rejects.toMatchObject({ code: 'redis_may_evict' });
  await nodes[2].admin.config('SET', 'maxmemory-policy', 'noeviction');

  const replica = await addReplica(nodes[2]);
  const ids = await enqueueMany(40);
  await until(() => paid.length > 5);
  await replica.admin.cluster('FAILOVER');
  await until(async () => (await replica.info('role')) === 'master');
  await expectPaid(ids);

  const heard = [];
  (await owned(new Notices(fleet.store))).listen('status:after', (message) => heard.push(message));
  await until(() => heard.length === 1);
  await expectPaid([await onceBack(() => enqueue('after'))]);
  await until(() => heard.length === 2);
});

test('runs go on after their slot has been moved to another shard', async () => {
  const { url, nodes } = await owned(startCluster());
  const [from, to] = nodes;
  const { enqueueMany, expectPaid, paid } = await fleetOn(url, { namespace: 'b', concurrency: 4 });
  const ids = await enqueueMany(40);
  await until(() => paid.length > 0);

  const slot = await from.admin.cluster('KEYSLOT', '{b}');
  await to.admin.cluster('SETSLOT', slot, 'IMPORTING', from.id);
  await from.admin.cluster('SETSLOT', slot, 'MIGRATING', to.id);
  while ((await from.admin.cluster('COUNTKEYSINSLOT', slot)) > 0) {
    const keys = await from.admin.cluster('GETKEYSINSLOT', slot, 5);
    await from.admin.call('MIGRATE', '127.0.0.1', to.port, '', 0, 5000, 'KEYS', ...keys);
  }
  for (const { admin } of [to, from, nodes[2]]) await admin.cluster('SETSLOT', slot, 'NODE', to.id);

  await expectPaid(ids);
  expect(await from.admin.dbsize()).toBe(0);
});
