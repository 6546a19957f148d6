import { connect, startWorker } from 'stepherd';
import { callTool, say, startFakeClaude } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { agentWith, gate, spyTool } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { needProgram } from '../support/programs.ts';
import { startNode, startPair } from '../support/topologies.ts';
import { fleetOn, onceBack, owned } from './setup.ts';

const UNCONFIRMED = { code: 'unavailable', message: expect.stringContaining('no replica that confirms') };
const logger = { debug() {}, info() {}, warn() {}, error() {} };
const goal = (id, fields = {}) => ({ agent: 'helper', goal: 'Pay', id, ...fields });

const calls = async (node, command) =>
  Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(await node.admin.info('commandstats'))?.[1] ?? 0);
const heldUp = (fleet) => until(async () => (await fleet.status()).agents[0]?.held);

test('a client is told of nothing that the replica lacks, even when it asks again', async () => {
  const { primary, replica } = await owned(startPair());
  const fleet = await owned(connect({ redisUrl: primary.url, logger }));
  await Promise.all(['told', 'unwanted', 'ended'].map((id) => fleet.enqueue(goal(id))));
  await fleet.cancel('ended');
  const requests = [
    () => fleet.enqueue(goal('new')),
    () => fleet.enqueue(goal('large', { goal: 'x'.repeat(1_500_000) })),
    () => fleet.send('told', 'One more thing.'),
    () => fleet.cancel('unwanted'),
    () => fleet.pause(),
    () => fleet.backlogs.start({ name: 'rows', agent: 'helper', rows: [{ n: 1 }], goal: 'Pay {{n}}', maxUsd: 1 }),
  ];

  replica.signal('SIGSTOP');
  const refused = (request) => expect(request()).rejects.toMatchObject(UNCONFIRMED);
  await Promise.all([...requests, () => fleet.purge('ended')].map(refused));
  await refused(requests[0]);
  expect((await fleet.get('new')).status).toBe('queued');
  expect((await fleet.status()).agents).toMatchObject([{ agent: 'helper' }]);

  replica.signal('SIGCONT');
  for (const request of requests) await onceBack(async () => (await request()) ?? true);
  expect(await replica.admin.exists('{stepherd}:run:new', '{stepherd}:run:large')).toBe(2);
});

test('goals that come together share their waits, and with no replica there are none', async () => {
  const [{ primary }, alone] = await Promise.all([owned(startPair()), owned(startNode())]);
  await primary.admin.config('RESETSTAT');
  for (const { url } of [primary, alone]) await (await fleetOn(url, { workers: 0 })).enqueueMany(320);

  expect(await calls(primary, 'wait')).toBeGreaterThan(0);
  expect(await calls(primary, 'wait')).toBeLessThanOrEqual(20);
  expect(await calls(alone, 'wait')).toBe(0);
  expect(await alone.admin.client('LIST', 'TYPE', 'normal')).toMatch(/^(id=.*\n){2}$/);
});

test('a write is not confirmed over a later connection, whose server may lack it', async () => {
  const { primary } = await owned(startPair());
  const fleet = await owned(connect({ redisUrl: primary.url, logger }));
  await fleet.enqueue(goal('a'));
  const since = fleet.store.connection;
  await primary.admin.client('KILL', 'TYPE', 'normal');
  await onceBack(() => fleet.enqueue(goal('b')));

  await expect(fleet.store.replicated(since)).rejects.toMatchObject({ code: 'unavailable' });
  await fleet.store.replicated();
});

test('no kind of write starts until a replica has its run, unless that is turned off', async () => {
  const { primary, replica } = await owned(startPair());
  const effects = ['idempotent', 'keyed', 'once'];
  const claude = await owned(
    startFakeClaude({ script: ({ goal, step }) => (step > 1 ? say('Done.') : callTool(goal, {})) }),
  );

  async function start(namespace, confirmIntents) {
    const written = [];
    const agents = [agentWith(effects.map((effect) => spyTool(effect, effect, () => written.push(effect))))];
    const place = { redisUrl: primary.url, namespace, logger };
    const worker = await startWorker({
      agents,
      ...place,
      confirmIntents,
      lockMs: 2000,
      apiKey: 'any',
      baseUrl: claude.url,
    });
    onTestFinished(() => worker.close({ graceMs: 0 }));
    const fleet = await owned(connect({ ...place, confirmIntents: false }));
    await Promise.all(effects.map((id) => fleet.enqueue(goal(id, { goal: id }))));
    return { fleet, written, ended: () => Promise.all(effects.map((id) => fleet.wait(id, { until: 'ended' }))) };
  }

  replica.signal('SIGSTOP');
  const [careful, hasty] = await Promise.all([start('careful', true), start('hasty', false)]);
  await hasty.ended();
  expect(hasty.written.sort()).toEqual(effects);
  expect(await heldUp(careful.fleet)).toContain('no replica that confirms');
  expect(careful.written).toEqual([]);

  replica.signal('SIGCONT');
  expect(await careful.ended()).toMatchObject(effects.map(() => ({ status: 'completed' })));
  expect(careful.written.sort()).toEqual(effects);
  await until(async () => (await careful.fleet.status()).agents[0].held === null);
});

test('work pauses when the replica is lost and then goes on, also for clients that live for one command', async () => {
  const { primary, replica } = await owned(startPair());
  const { opened, open } = gate();
  const { enqueue, expectPaid, warnings } = await fleetOn(primary.url, { look: () => opened });
  async function enqueueOnce(id) {
    const fleet = await connect({ redisUrl: primary.url, logger });
    return fleet.enqueue(goal(id)).finally(() => fleet.close());
  }
  await enqueue('before');
  await replica.stop();
  open('ok');

  await expect(enqueueOnce('after')).rejects.toMatchObject(UNCONFIRMED);
  await onceBack(() => enqueueOnce('after'));
  await enqueueOnce('later');
  await expectPaid(['before', 'after', 'later']);
  expect(warnings().join('\n')).toMatch(/work is waiting.*goes on without one/s);
});

test('on Valkey a once call waits for the disk, does not begin without it, and the status says why', async (context) => {
  const program = { command: needProgram('valkey', context), env: {} };
  const node = await owned(startNode({ program, config: ['appendonly yes'] }));
  const { fleet, paid, enqueue, enqueueMany, expectPaid } = await fleetOn(node.url);
  await expectPaid(await enqueueMany(5));
  expect(await node.info('server_name')).toBe('valkey');
  expect(await calls(node, 'waitaof')).toBeGreaterThan(0);

  await node.admin.config('SET', 'appendfsync', 'no');
  await enqueue('held');
  expect(await heldUp(fleet)).toContain('set appendfsync to always');
  expect(paid).not.toContain('held');

  await node.admin.config('SET', 'appendfsync', 'always');
  await expectPaid(['held']);
});
