import { Queue } from 'bullmq';
import { expect, test } from 'vitest';
import { gate } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { startNode } from '../support/topologies.ts';
import { fleetOn, onceBack, owned } from './setup.ts';

const NO_ROOM = { code: 'unavailable', message: expect.stringMatching(/takes no new work: raise maxmemory/) };
const refusals = async (node, code) => Number((await node.info(`errorstat_${code}`))?.slice('count='.length) ?? 0);

const backlog = (name) => ({
  name,
  agent: 'helper',
  rows: [{ n: 1 }, { n: 2 }],
  goal: 'Pay {{n}}',
  maxUsd: 50,
  mode: 'live',
});

const FAULTS = {
  OOM: {
    begin: ({ admin }) => admin.config('SET', 'maxmemory', 1),
    end: ({ admin }) => admin.config('SET', 'maxmemory', 0),
  },
  READONLY: {
    // Its own replica, so it has no primary from which to get other data.
    begin: ({ admin, port }) => admin.replicaof('127.0.0.1', port),
    end: ({ admin }) => admin.replicaof('NO', 'ONE'),
  },
  NOREPLICAS: {
    begin: ({ admin }) => admin.config('SET', 'min-replicas-to-write', 1),
    end: ({ admin }) => admin.config('SET', 'min-replicas-to-write', 0),
  },
};

/** Twenty runs, of which four are inside a tool when the fault begins. */
async function struck(code) {
  const node = await owned(startNode());
  const { opened, open } = gate();
  let looking = 0;
  const look = () => ++looking && opened;
  const scene = await fleetOn(node.url, { look, concurrency: 4 });
  const ids = await scene.enqueueMany(20);
  await until(() => looking === 4);
  await FAULTS[code].begin(node);
  open('ok');
  await until(() => scene.warnings(new RegExp(code)).length > 0);
  return { ...scene, node, ids, looked: () => looking };
}

test.for(Object.keys(FAULTS))('a worker holds its jobs through %s, quietly, and no run fails', async (code) => {
  const { node, ids, fleet, warnings, expectPaid, looked } = await struck(code);
  await node.admin.config('RESETSTAT');
  // Redis's own clock, for longer than a lock lasts.
  const began = Number(await node.info('uptime_in_seconds'));
  await until(async () => Number(await node.info('uptime_in_seconds')) >= began + 3);
  const seconds = Number(await node.info('uptime_in_seconds')) - began;

  expect((await refusals(node, code)) / seconds).toBeLessThan(30);
  expect(warnings()).toEqual([expect.stringContaining(code)]);
  expect(looked()).toBe(4);
  await expect(fleet.enqueue({ agent: 'helper', goal: 'More' })).rejects.toMatchObject({ code: 'unavailable' });
  expect((await onceBack(() => fleet.list())).items).toHaveLength(20);

  await FAULTS[code].end(node);
  await expectPaid(ids);
});

test.for(['OOM', 'READONLY'])('a worker closes during %s, and the next one finishes its runs', async (code) => {
  const { node, ids, worker, addWorker, expectPaid } = await struck(code);
  await worker.close({ graceMs: 0 });
  if (code === 'READONLY') await expect(addWorker()).rejects.toThrow(/READONLY.*primary/);
  await FAULTS[code].end(node);
  await addWorker();
  await expectPaid(ids);
});

test('a worker that closes on a full Redis hands its jobs back, without waiting for its grace period', async () => {
  const { fleet, worker } = await struck('OOM');
  await worker.close({ graceMs: 600_000 });
  expect(await fleet.store.queue('helper').getActiveCount()).toBe(0);
});

test('runs go on after Redis has been killed and has loaded its data slowly', async () => {
  const node = await owned(startNode({ config: ['appendonly yes', 'appendfsync always'] }));
  const { enqueueMany, paid, expectPaid, warnings } = await fleetOn(node.url, { concurrency: 4 });
  const ids = await enqueueMany(30);
  await until(() => paid.length > 0);
  await node.stop();
  await until(() => warnings(/ECONNREFUSED/).length > 0);
  await node.start(['--key-load-delay', '300', '--loading-process-events-interval-bytes', '1024']);

  await expectPaid(ids);
  expect(warnings(/ECONNREFUSED/)).toHaveLength(1);
});

test('from 90% of maxmemory new work is refused or waits, and accepted work goes on', async () => {
  const node = await owned(startNode());
  const { fleet, enqueue, addWorker, expectPaid, warnings } = await fleetOn(node.url, { workers: 0 });
  await enqueue('early');
  await fleet.backlogs.start(backlog('march'));
  const goals = await owned(new Queue('{stepherd}-goals', { connection: node.admin }));
  await goals.add('goal', { agent: 'helper', goal: 'Pay', id: 'queued' });
  await node.admin.setrange('ballast', 100_000_000, 'x');
  await node.admin.config('SET', 'maxmemory', Math.round((await node.info('used_memory')) / 0.91));

  await expect(enqueue('late')).rejects.toMatchObject(NO_ROOM);
  await expect(fleet.send('early', 'And this')).rejects.toMatchObject(NO_ROOM);
  await expect(fleet.backlogs.start(backlog('april'))).rejects.toMatchObject(NO_ROOM);
  expect(await enqueue('early')).toBe('early');
  await addWorker();
  await expectPaid(['early']);
  await until(async () => (await refusals(node, 'FULL')) >= 6);
  expect((await fleet.list()).items).toHaveLength(1);
  expect(warnings()).toEqual([expect.stringContaining('90%')]);

  await node.admin.del('ballast');
  await until(async () => (await fleet.list({ status: 'completed' })).items.length === 4);
  expect((await fleet.deadLetters.list()).items).toEqual([]);
});

test('on a full Redis a worker starts, and runs can be listed, cancelled and removed', async () => {
  const node = await owned(startNode());
  const { fleet, enqueue, addWorker, expectPaid } = await fleetOn(node.url, { workers: 0 });
  await Promise.all([enqueue('kept'), enqueue('unwanted')]);
  await fleet.backlogs.start(backlog('march'));
  await FAULTS.OOM.begin(node);

  await addWorker();
  await expect(enqueue('late')).rejects.toMatchObject(NO_ROOM);
  await fleet.cancel('unwanted');
  await fleet.backlogs.cancel('march');
  await fleet.backlogs.remove('march');
  await fleet.deadLetters.remove({ all: true });
  expect((await fleet.list({ status: 'cancelled' })).items).toMatchObject([{ id: 'unwanted' }]);
  expect((await fleet.status()).workers).toHaveLength(1);

  await FAULTS.OOM.end(node);
  await expectPaid(['kept']);
});
