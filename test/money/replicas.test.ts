import { connect, startWorker } from 'stepherd';
import { say, startFakeClaude } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { owned } from '../redis/setup.ts';
import { agentWith, gate } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { startPair } from '../support/topologies.ts';

const logger = { debug() {}, info() {}, warn() {}, error() {} };

test('no call is made until its reservation has reached the replica, and one that never does costs nothing', async () => {
  const { primary, replica } = await owned(startPair());
  const claude = await owned(startFakeClaude({ script: [say('Done.')] }));
  const fleet = await owned(connect({ redisUrl: primary.url, logger }));
  const { opened, open } = gate();
  let isPreparing = false;
  const prepare = async (goal) => {
    isPreparing = true;
    await opened;
    return goal;
  };
  const settings = { redisUrl: primary.url, logger, apiKey: 'any', baseUrl: claude.url, dailyUsd: 5 };
  await owned(startWorker({ agents: [agentWith([], { prepare })], ...settings }));
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Go' });
  await until(() => isPreparing);
  replica.signal('SIGSTOP');
  open();

  const reservations = () => primary.admin.hkeys('{stepherd}:reservations');
  const first = await until(async () => (await reservations())[0]);
  await until(async () => !(await reservations()).includes(first));
  expect(claude.requests).toEqual([]);

  replica.signal('SIGCONT');
  const run = await fleet.wait(id);
  expect(run.status).toBe('completed');
  expect((await fleet.status()).dailyCap).toMatchObject({ lostUsd: 0, spentUsd: expect.closeTo(run.costUsd, 8) });
});
