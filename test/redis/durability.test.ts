import { expect, test } from 'vitest';
import { until } from '../support/processes.ts';
import { needProgram } from '../support/programs.ts';
import { startNode, startPair } from '../support/topologies.ts';
import { fleetOn, owned } from './setup.ts';

const calls = async (node, command) =>
  Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(await node.admin.info('commandstats'))?.[1] ?? 0);

test('a once call does not start until a replica has its intent, unless that is turned off', async () => {
  const { primary, replica } = await owned(startPair());
  const careful = await fleetOn(primary.url);
  const hasty = await fleetOn(primary.url, { namespace: 'hasty', confirmIntents: false });
  replica.signal('SIGSTOP');
  await primary.admin.config('RESETSTAT');

  const ids = await careful.enqueueMany(20);
  await hasty.expectPaid(await hasty.enqueueMany(1));
  await until(() => careful.warnings(/No replica/).length > 0);
  expect(careful.paid).toEqual([]);
  expect(await calls(primary, 'wait')).toBeLessThan(10);

  replica.signal('SIGCONT');
  await careful.expectPaid(ids);
});

test('once calls pause when the replica is lost, and then go on without it', async () => {
  const { primary, replica } = await owned(startPair());
  const { enqueueMany, expectPaid, warnings } = await fleetOn(primary.url);
  await expectPaid(await enqueueMany(1));
  await replica.stop();

  await expectPaid(await enqueueMany(2));
  expect(warnings().join('\n')).toMatch(/are waiting.*begin without one/s);
});

test('Valkey runs a fleet, and a once call waits for its disk', async (context) => {
  const program = { command: needProgram('valkey', context), env: {} };
  const node = await owned(startNode({ program, config: ['appendonly yes'] }));
  const { enqueueMany, expectPaid, warnings } = await fleetOn(node.url);
  await expectPaid(await enqueueMany(5));
  expect(await node.info('server_name')).toBe('valkey');
  expect(await calls(node, 'waitaof')).toBeGreaterThan(0);

  await node.admin.config('SET', 'appendfsync', 'no');
  await expectPaid(await enqueueMany(1));
  expect(warnings()).toContainEqual(expect.stringContaining('began unconfirmed'));
});
