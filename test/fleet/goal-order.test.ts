import { Queue } from 'bullmq';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { EARLY, Turns } from '../../src/store/runs/turns.ts';
import { apiOf } from '../server/api-setup.ts';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { until, workerProcesses } from '../support/processes.ts';
import { DONE } from './setup.ts';

const LARGE = 'x'.repeat(1_200_000);

/** Goals of three groups, for an agent that nobody serves. A few are large. */
const goalsOf = (count) =>
  Array.from({ length: count }, (_, n) => ({
    agent: 'unserved',
    id: String(n),
    group: `group-${n % 3}`,
    goal: n % 101 === 0 ? LARGE : 'Hello',
  }));

async function setUp() {
  const fleet = await fleetOf({ agents: [agentWith()], script: [DONE], lockMs: 1000, workers: 0 });
  const queue = new Queue(fleet.store.goalsQueue().name, { connection: fleet.store.redis });
  onTestFinished(() => queue.close());
  const add = (goals) => queue.addBulk(goals.map((data) => ({ name: 'goal', data })));
  return { fleet, queue, add, drained: () => until(async () => (await fleet.status()).unclaimedGoals === 0) };
}

async function expectInOrder(fleet, goals) {
  const made = (await fleet.list({ limit: 1000 })).items.reverse();
  const byGroup = (runs) => runs.map(({ group, id }) => ({ group, id })).sort((a, b) => a.group.localeCompare(b.group));
  expect(byGroup(made)).toEqual(byGroup(goals));
}

test('calls that are not awaited keep their order, past large goals and one that was sent before', async () => {
  const { fleet } = await setUp();
  const goals = goalsOf(210);
  const again = goals[3];
  await fleet.enqueue(again);

  await Promise.all(goals.map((goal) => fleet.enqueue(goal)));

  await expectInOrder(fleet, [again, ...goals.filter((goal) => goal !== again)]);
});

test('an HTTP array keeps its order, past large goals and a refused one', async () => {
  const { fleet } = await setUp();
  const { producer } = await apiOf(fleet);
  const goals = goalsOf(110);

  await producer('POST /v1/runs', [goals[0], { ...goals[0], id: 'empty', goal: '' }, ...goals.slice(1)]);

  await expectInOrder(fleet, goals);
});

test('whichever goals are slow or fail, none is made before an earlier one of its group', async () => {
  await fc.assert(
    fc.asyncProperty(fc.scheduler(), fc.array(fc.nat(5), { maxLength: 12 }), async (scheduler, dice) => {
      const [turns, made] = [new Turns(), []];
      const outcomes = dice.map((die, n) =>
        turns.take('group', { id: String(n), uid: '' }, async (after) => {
          await scheduler.schedule(Promise.resolve());
          if (after && !made.includes(Number(after.id))) return EARLY;
          if (die === 0) throw new Error('Redis is full');
          return made.push(n);
        }),
      );
      await scheduler.waitFor(Promise.allSettled(outcomes));
      const firstFailure = dice.includes(0) ? dice.indexOf(0) : dice.length;
      expect(made).toEqual([...Array(firstFailure).keys()]);
    }),
    { seed: 8, numRuns: 100 },
  );
});

test('the goals queue keeps its order on three workers, though Redis fills up on the way', async () => {
  const { fleet, add, drained } = await setUp();
  const { redis } = fleet.store;
  const goals = goalsOf(600);
  await add(goals);
  const used = Number(/used_memory:(\d+)/.exec(await redis.info('memory'))[1]);
  // Small goals fit under nine tenths of this, and the first, which is large, does not.
  await redis.config('SET', 'maxmemory', Math.ceil((used + 1_000_000) / 0.9));

  await Promise.all([1, 2, 3].map(() => fleet.startWorker()));
  await until(async () => /errorstat_(FULL|OOM)/.test(await redis.info('errorstats')) || (await fleet.list()).items[0]);
  await redis.config('SET', 'maxmemory', 0);
  await drained();

  await expectInOrder(fleet, goals);
  expect(await fleet.status()).toMatchObject({ deadLetters: 0 });
});

test('the goals queue keeps its order when an intake is killed, and blames no goal', async () => {
  const { fleet, queue, add, drained } = await setUp();
  const workers = workerProcesses(fleet);
  const goals = goalsOf(400);
  const victim = await workers.start();
  await add(goals);

  await until(async () => (await queue.getActiveCount()) > 0 || (await fleet.list()).items[0]);
  await victim.kill();
  await Promise.all([fleet.startWorker(), fleet.startWorker()]);
  await drained();

  await expectInOrder(fleet, goals);
  expect(await fleet.status()).toMatchObject({ deadLetters: 0 });
});
