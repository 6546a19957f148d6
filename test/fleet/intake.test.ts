import { Queue } from 'bullmq';
import { connect, startWorker } from 'stepherd';
import { expect, onTestFinished, test, vi } from 'vitest';
import { projectWith } from '../cli/project.ts';
import { projectOf } from '../docs/examples.ts';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { restartableRedis, until } from '../support/processes.ts';
import { DONE } from './setup.ts';

const GOAL = { agent: 'helper', goal: 'Hello' };
const context = { shop: 'hidden-shop' };

async function setUp(options = {}) {
  const fleet = await fleetOf({ agents: [agentWith()], script: [DONE], lockMs: 1000, ...options });
  return { fleet, goals: queueOf(fleet) };
}

function queueOf(fleet) {
  const goals = new Queue('{stepherd}-goals', { connection: fleet.store.redis });
  goals.on('error', () => {});
  onTestFinished(() => goals.close());
  return goals;
}

const drained = (fleet) => until(async () => (await fleet.status().catch(() => ({}))).unclaimedGoals === 0);
const rewrite = (fleet, job, fields) => fleet.store.redis.hset(`bull:{stepherd}-goals:${job.id}`, fields);
const letters = async (fleet) => (await fleet.deadLetters.list()).items;

test('a plain BullMQ job waits and is counted, then becomes a run and is not kept', async () => {
  const { fleet, goals } = await setUp({ workers: 0 });
  const job = await goals.add('any', { ...GOAL, id: 'a', context }, { removeOnComplete: false });
  await goals.add('any', { agent: 'unserved', goal: 'Hello', id: 'b' }, { priority: 3 });
  expect(await fleet.status()).toMatchObject({ unclaimedGoals: 2 });

  await fleet.startWorker();
  await drained(fleet);

  expect(await fleet.wait('a')).toMatchObject({ status: 'completed' });
  expect(await fleet.get('b')).toMatchObject({ status: 'queued' });
  expect(await goals.getJob(job.id)).toBeUndefined();
});

test("a producer's delays, priorities, rate limit and scheduler all work, for large goals too", async () => {
  const { fleet, goals } = await setUp({ workers: 0 });
  const large = { agent: 'unserved', goal: 'x'.repeat(1_200_000) };
  await goals.setGlobalRateLimit(1, 50);
  await goals.add('goal', { ...large, id: 'second' }, { priority: 2 });
  await goals.add('goal', { ...large, id: 'first' }, { priority: 1 });
  await fleet.startWorker();
  await drained(fleet);
  await goals.add('goal', { ...large, id: 'third' }, { delay: 50 });
  await expect.poll(async () => (await fleet.list()).items.map(({ id }) => id)).toEqual(['third', 'second', 'first']);

  await goals.upsertJobScheduler('often', { every: 20, limit: 3 }, { data: GOAL });
  await expect.poll(async () => (await fleet.list({ agent: 'helper' })).items).toHaveLength(3);
});

test('a job that is delivered twice gives one run, or one dead letter', async () => {
  const { fleet, goals } = await setUp();
  for (const _delivery of [1, 2]) {
    await goals.add('goal', GOAL, { jobId: 'good', timestamp: 5 });
    await goals.add('goal', GOAL, { jobId: 'long'.repeat(100), timestamp: 5 });
    await goals.add('goal', {}, { jobId: 'bad', timestamp: 5 });
    await drained(fleet);
  }

  expect((await fleet.list()).items.map(({ id }) => id)).toEqual(expect.arrayContaining(['job-good-5']));
  expect((await fleet.list()).items).toHaveLength(2);
  expect(await letters(fleet)).toHaveLength(1);
});

test.for([
  ['no goal', JSON.stringify({ agent: 'helper', context }), 'helper', 'malformed_goal', /goal/],
  ['a bad agent', JSON.stringify({ ...GOAL, agent: 'a|b', context }), '-', 'malformed_goal', /agent/],
  ['a wrapped goal', JSON.stringify({ data: { ...GOAL, context } }), '-', 'malformed_goal', /data/],
  ['JSON encoded twice', JSON.stringify(JSON.stringify({ ...GOAL, context })), '-', 'malformed_goal', /JSON object/],
  ['null', 'null', '-', 'malformed_goal', /JSON object/],
  ['a used id', JSON.stringify({ ...GOAL, id: 'used', context }), 'helper', 'conflicting_goal', /"used"/],
])('a job with %s is a dead letter that keeps its payload', async ([, data, agent, reason, message]) => {
  const { fleet, goals } = await setUp();
  await fleet.enqueue({ ...GOAL, id: 'used' });
  await goals.add('goal', 'placeholder', { delay: 60_000 }).then(async (job) => {
    await rewrite(fleet, job, { data });
    await job.promote();
  });
  await drained(fleet);

  const [{ payload, ...shown }] = await letters(fleet);
  expect(payload).toEqual(JSON.parse(data));
  expect(shown).toMatchObject({ kind: 'goal', agent, reason, message: expect.stringMatching(message) });
  expect(JSON.stringify([shown, await fleet.deadLetters.groups()])).not.toContain(context.shop);
  expect(await fleet.status()).toMatchObject({ deadLetters: 1 });
});

test('data that is not JSON is a dead letter, and holds up no other goal', async () => {
  const { fleet, goals } = await setUp({ workers: 0 });
  const data = `{'agent': 'helper', 'context': {'shop': 'hidden-shop'}}`;
  await rewrite(fleet, await goals.add('goal', GOAL), { data });
  await goals.add('goal', { ...GOAL, id: 'next' });
  await fleet.startWorker();
  await drained(fleet);

  expect(await letters(fleet)).toMatchObject([
    { payload: data, preview: 'There is no preview of this data.', message: expect.stringContaining('not JSON') },
  ]);
  expect(await fleet.wait('next')).toMatchObject({ status: 'completed' });
});

test('a large payload is left out of lists, and given whole by get', async () => {
  const { fleet, goals } = await setUp();
  const goal = 'x'.repeat(11 * 1024 * 1024);
  await goals.add('goal', { ...GOAL, goal });
  await drained(fleet);

  const [letter] = await letters(fleet);
  expect(letter.reason).toBe('goal_too_large');
  expect(JSON.stringify(letter).length).toBeLessThan(2000);
  expect((await fleet.deadLetters.get(letter.id)).payload.goal === goal).toBe(true);

  expect(await fleet.deadLetters.remove({ all: true })).toMatchObject({ count: 1 });
  await expect(fleet.deadLetters.get(letter.id)).rejects.toMatchObject({ code: 'not_found' });
  expect(await fleet.store.redis.keys('{stepherd}:[dl]e[at][dt]*')).toEqual([]);
});

test('a redriven goal stays while it is refused, and becomes a run once it is not', async () => {
  const { fleet, goals } = await setUp();
  await fleet.run('Another goal', { id: 'used' });
  await goals.add('goal', { ...GOAL, id: 'used' });
  await drained(fleet);
  expect(await fleet.deadLetters.redrive({ all: true })).toMatchObject({ count: 0 });

  await fleet.workers[0].close();
  await fleet.startWorker({ retentionMs: 1 });
  await until(async () => (await fleet.list()).items.length === 0);
  await fleet.workers[1].close();

  expect(await fleet.deadLetters.redrive({ all: true })).toMatchObject({ count: 1 });
  expect((await fleet.timeline('used')).events).toMatchObject([{ goal: 'Hello' }]);
  expect(await letters(fleet)).toEqual([]);
});

test('a job that has stalled many times still becomes a run', async () => {
  const { fleet, goals } = await setUp({ workers: 0 });
  await rewrite(fleet, await goals.add('goal', { ...GOAL, id: 'a' }), { stc: 100 });
  await fleet.store.redis.rpoplpush('bull:{stepherd}-goals:wait', 'bull:{stepherd}-goals:active');
  await fleet.startWorker();
  await drained(fleet);

  expect(await fleet.wait('a')).toMatchObject({ status: 'completed' });
});

test('no goal is lost when Redis fills up, and then restarts', async () => {
  const redis = await restartableRedis();
  const { fleet: unused } = await setUp({ workers: 0 });
  const logger = { debug() {}, info() {}, error() {}, warn: vi.fn() };
  const fleet = await connect({ redisUrl: redis.url, logger });
  onTestFinished(() => fleet.close());
  const data = { agent: 'unserved', goal: 'Hello' };
  await queueOf(fleet).addBulk(Array.from({ length: 1000 }, () => ({ name: 'goal', data })));

  const place = { redisUrl: redis.url, apiKey: 'any', baseUrl: unused.claude.url, webhook: false };
  const worker = await startWorker({ agents: [agentWith()], lockMs: 1000, logger, ...place });
  onTestFinished(() => worker.close({ graceMs: 0 }));
  await fleet.store.redis.config('SET', 'maxmemory', 1);
  await until(() => logger.warn.mock.calls.some(([, message]) => /OOM/.test(message)));
  await redis.stop();
  await redis.start();
  await drained(fleet);

  const { agents, deadLetters } = await fleet.status();
  expect(agents.find(({ agent }) => agent === 'unserved').runs.queued).toBe(1000);
  expect(deadLetters).toBe(0);
});

test('serve takes goals in and records webhooks with no worker, and the CLI shows no context', async () => {
  const { fleet, goals } = await setUp({ workers: 0 });
  const { cli, start } = await projectWith({ env: { REDIS_URL: fleet.redisUrl, PORT: '0' } });
  await goals.add('goal', { ...GOAL, id: 'a' });
  await goals.add('goal', { goal: 'For nobody', context });
  expect((await cli(['status'])).stdout).toContain('2 goals waiting');

  // Only workers post to the address.
  const env = { STEPHERD_OPERATOR_TOKEN: 'a-token-for-this-test', STEPHERD_WEBHOOK_URL: fleet.claude.url };
  const serve = start(['serve'], { env });
  await drained(fleet);
  await serve.says(/Serving/);
  expect(await serve.stop()).toMatchObject({ status: 0 });

  expect(await fleet.get('a')).toMatchObject({ status: 'queued' });
  expect(await fleet.store.redis.zcard('{stepherd}:outbox')).toBe(1);
  for (const { stdout } of await Promise.all([cli(['dlq', 'list']), cli(['dlq', 'list', '--json'])])) {
    expect(stdout).toContain('For nobody');
    expect(stdout).not.toContain(context.shop);
  }
});

test("the manual's producer starts a run", async () => {
  const project = await projectOf('docs/goals-queue.md');
  const { fleet } = await setUp({ agents: [agentWith([], { name: 'refund' })] });

  await project.run('producer.ts', fleet);
  await drained(fleet);

  expect(await fleet.wait('ticket-81')).toMatchObject({ status: 'completed' });
});
