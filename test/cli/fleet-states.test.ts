import { Queue } from 'bullmq';
import { say } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { expectError, projectWith } from './project.ts';

async function setUp(workers) {
  const fleet = await fleetOf({ agents: [agentWith()], script: () => say('Done.'), workers });
  const goals = new Queue(fleet.store.goalsQueue().name, { connection: fleet.store.redis });
  onTestFinished(() => goals.close());
  const { cli } = await projectWith({ env: { REDIS_URL: fleet.redisUrl } });
  return { fleet, goals, cli };
}

test('during an upgrade, an agent that an older worker serves is not held, and that worker is marked', async () => {
  const { fleet, cli } = await setUp(0);
  const { redis, key } = fleet.store;
  const announceOlder = (name) => {
    const agents = [{ name, model: 'claude-opus-5-6', tools: [], concurrency: 1, active: 0 }];
    const info = { id: 'old', host: 'elsewhere', pid: 1, startedAt: new Date().toISOString(), agents };
    return redis.hset(key('workers'), 'old', `${Date.now() + 600_000} ${JSON.stringify(info)}`);
  };
  await redis.set(key('format'), 1);
  await announceOlder('helper');
  await fleet.startWorker();

  const [status, doctor] = await Promise.all([cli(['status']), cli(['doctor'])]);
  expect(status.stdout).toMatch(/^old .* older +helper/m);
  expect(status.stdout).toMatch(/ current +helper.*until those marked "older" have stopped/s);
  expect(doctor.stdout).toContain('To finish the upgrade');
  expect(status.stdout + doctor.stdout).not.toContain('is held');

  await announceOlder('other');
  expect((await cli(['status'])).stdout).toContain('"helper" is held');
});

test('a delayed job in the goals queue waits for a worker only once it is due', async () => {
  const { fleet, goals, cli } = await setUp(0);
  const goal = { agent: 'helper', goal: 'Go' };
  await goals.add('goal', goal, { delay: 600_000 });
  await goals.upsertJobScheduler('yearly', { pattern: '0 0 1 1 *' }, { data: goal });
  expect((await cli(['status'])).stdout).not.toContain('waiting for a worker');

  await goals.add('goal', goal, { delay: 1 });
  await until(async () => (await fleet.status()).unclaimedGoals > 0);
  expect((await cli(['status'])).stdout).toContain('has 1 goal waiting for a worker');
});

test('for a rejected goal, show points to the dead letter, and dlq list suggests no redrive', async () => {
  const { fleet, goals, cli } = await setUp(1);
  await goals.add('goal', { agent: 'helper', id: 'ticket-7', gaol: 'Go' });
  await until(async () => (await fleet.status()).deadLetters === 1);
  const [{ id }] = (await fleet.deadLetters.list()).items;

  const pointer = new RegExp(`was rejected.*dead letter ${id}.*dlq list --reason malformed_goal`);
  expectError(await cli(['show', 'ticket-7']), pointer);
  expectError(await cli(['show', id, '--json']), pointer);
  expectError(await cli(['show', 'ticket-8']), /There is no run "ticket-8"/);

  const { stderr } = await cli(['dlq', 'list']);
  expect(stderr).toContain('send it again. Then: stepherd dlq remove --reason malformed_goal');
  expect(stderr).not.toContain('redrive');
});
