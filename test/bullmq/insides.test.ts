// Each Lua file in src/store/bullmq/lua/ is checked here against BullMQ's public API, so that an upgrade which moves
// a key fails a test. test/fleet/jobs.test.ts compares the jobs that `queues.add` stores with BullMQ's own.
import { Worker } from 'bullmq';
import { expect, onTestFinished, test } from 'vitest';
import {
  countUnclaimedGoals,
  excuseGoals,
  holdIntake,
  INTAKE_TOKEN,
  lookAhead,
  readPayload,
  readQueuedGoal,
  takeActiveGoals,
} from '../../src/store/bullmq/goals-queue.ts';
import { installSchedule, listSchedules, scheduleId, tickOf } from '../../src/store/bullmq/schedules.ts';
import { nudgeQueues, readQueues } from '../../src/store/bullmq/steps-queues.ts';
import { maybeText } from '../../src/store/lua/replies.ts';
import { testScript } from '../support/lua.ts';
import { storesOfOneRedis } from '../support/stores.ts';

const HOUR_MS = 3_600_000;
const LEASE = { intake: 'one', forMs: HOUR_MS, forSuspectMs: HOUR_MS };
const YEARLY = { cron: '0 9 1 1 *', timeZone: 'Europe/Paris', goal: 'Report' };

const openStore = storesOfOneRedis();
const idsOf = (jobs) => jobs.map(({ id }) => id);
const markersOf = (store, queue) => store.redis.zrange(queue.keys.marker, 0, -1);
const onQueue = (name, call) =>
  testScript(name, `local answer = require('bullmq/queues').${call}\nreturn answer and tostring(answer)`, {
    reply: maybeText,
  });

/** Gives the function with which a worker of BullMQ's own takes the queue's next job. */
function takerOf(store, queue) {
  const worker = new Worker(queue.name, null, { connection: { url: store.redisUrl }, autorun: false });
  onTestFinished(() => worker.close(true));
  return (token = 'token') => worker.getNextJob(token, { block: false });
}

async function goalsWith(jobs) {
  const store = await openStore();
  const queue = store.goalsQueue();
  for (const [jobId, options] of Object.entries(jobs)) await queue.add('goal', { goal: jobId }, { jobId, ...options });
  return { store, queue };
}

test('queues.lua sees the jobs that BullMQ has, and the token of the worker that holds one', async () => {
  const store = await openStore();
  const queue = store.queue('clerk');
  const [has, lockOf] = [onQueue('has', "has('clerk', 'a')"), onQueue('lock-of', "lockOf('clerk', 'a')")];
  expect(await has(store)).toBeUndefined();

  await queue.add('step', {}, { jobId: 'a' });
  expect([await has(store), await lockOf(store)]).toEqual(['true', undefined]);
  await takerOf(store, queue)('mine');
  expect(await lockOf(store)).toBe('mine');
});

test.each([
  [HOUR_MS, []],
  [0, ['a']],
])('queues.lua withdraws a job only while BullMQ delays it: a delay of %i leaves %j', async (delay, left) => {
  const store = await openStore();
  const queue = store.queue('clerk');
  await queue.add('step', {}, { jobId: 'a', delay });
  await onQueue('withdraw', "withdrawDelayed('clerk', 'a')")(store);

  expect(await queue.count()).toBe(left.length);
  expect(idsOf([(await queue.getJob('a')) ?? []].flat())).toEqual(left);
});

test("queues.lua ends BullMQ's rate limit", async () => {
  const store = await openStore();
  await store.queue('clerk').rateLimit(HOUR_MS);
  expect(await store.queue('clerk').getRateLimitTtl()).toBeGreaterThan(0);

  await onQueue('reopen', "reopen('clerk')")(store);
  expect(await store.queue('clerk').getRateLimitTtl()).toBeLessThanOrEqual(0);
});

test("count-goals counts BullMQ's jobs, paused or not, but for those that are not due", async () => {
  const { store, queue } = await goalsWith({ a: {}, b: {}, c: { priority: 1 }, d: { delay: HOUR_MS } });
  await takerOf(store, queue)();
  await queue.add('goal', {}, { delay: 1000, timestamp: Date.now() - HOUR_MS });
  await installSchedule(store, 'clerk', YEARLY);
  expect(await queue.getJobCounts('active', 'waiting', 'prioritized', 'delayed')).toMatchObject({
    active: 1,
    waiting: 1,
    prioritized: 1,
    delayed: 3,
  });

  expect(await countUnclaimedGoals(store)).toBe(4);
  await queue.pause();
  expect(await countUnclaimedGoals(store)).toBe(4);
});

test('read-goal gives what BullMQ gives of a job', async () => {
  const { store, queue } = await goalsWith({ a: { priority: 3 }, b: { delay: HOUR_MS } });
  await takerOf(store, queue)();

  for (const id of ['a', 'b']) {
    const { name, timestamp, delay, priority, processedOn, data } = await queue.getJob(id);
    const payload = JSON.stringify(data);
    const bytes = payload.length;
    expect(await readQueuedGoal(store, id)).toEqual({ name, timestamp, delay, priority, processedOn, payload, bytes });
    expect(String(await readPayload(store, { id, bytes }))).toBe(payload);
  }
  expect(await readQueuedGoal(store, 'gone')).toBeUndefined();
});

test("list-schedules gives BullMQ's schedulers, and sees when one's next job has gone", async () => {
  const { store, queue } = await goalsWith({});
  await installSchedule(store, 'clerk', YEARLY);
  const [{ key: id, pattern: cron, tz: timeZone, next }] = await queue.getJobSchedulers();
  const listed = { id, agent: 'clerk', cron, timeZone, nextAt: new Date(next).toISOString() };
  expect(await listSchedules(store)).toEqual([{ ...listed, hasJob: true }]);

  // BullMQ refuses to remove a scheduler's job, so only a command sent by hand loses one.
  const [job] = await queue.getDelayed();
  await store.redis.del(queue.toKey(job.id));
  expect(await listSchedules(store)).toEqual([{ ...listed, hasJob: false }]);
  expect(tickOf(job.id)).toEqual({ schedule: scheduleId('clerk', YEARLY), agent: 'clerk', atMs: next });
});

test('look-ahead counts the jobs that BullMQ would take next, and only one while the queue is paused', async () => {
  const { store, queue } = await goalsWith({ a: {}, b: {}, c: { priority: 1 }, d: { delay: HOUR_MS } });
  expect(await lookAhead(store)).toBe(await queue.getWaitingCount());

  await queue.pause();
  expect(await lookAhead(store)).toBe(1);
});

test.each([0, 1])('look-ahead makes a large job of priority %i active, where BullMQ finds it', async (priority) => {
  const { store, queue } = await goalsWith({});
  await queue.add('goal', 'x'.repeat(2 ** 20), { jobId: 'large', priority });
  await queue.add('goal', 'x', { jobId: 'small', priority });

  expect(await lookAhead(store)).toBe(0);
  expect(await queue.getJobState('large')).toBe('active');
  expect(await takerOf(store, queue)()).toMatchObject({ id: 'small' });
});

test('take-goals gives the active jobs in the order in which BullMQ took them, locked for BullMQ to finish', async () => {
  const { store, queue } = await goalsWith({ low: { priority: 2 }, high: { priority: 1 }, plain: {} });
  await queue.upsertJobScheduler('often', { every: HOUR_MS }, { opts: { priority: 3 } });
  const take = takerOf(store, queue);
  const jobs = [await take(), await take(), await take(), await take()];

  expect(await takeActiveGoals(store, LEASE)).toMatchObject(
    jobs.map(({ id, timestamp, data, repeatJobKey }) => {
      return { id, timestamp, payload: JSON.stringify(data), repeats: Boolean(repeatJobKey), tries: 1 };
    }),
  );
  await jobs[0].moveToCompleted(null, INTAKE_TOKEN, false);
  expect(await jobs[0].getState()).toBe('completed');
});

test('excuse-goals forgets the tries that take-goals has counted, and leaves the job as BullMQ had it', async () => {
  const { store, queue } = await goalsWith({ a: {} });
  await takerOf(store, queue)();
  const before = (await queue.getJob('a')).asJSON();
  await takeActiveGoals(store, LEASE);
  expect(await takeActiveGoals(store, LEASE)).toMatchObject([{ tries: 2 }]);

  await excuseGoals(store, { jobIds: ['a'] });
  expect((await queue.getJob('a')).asJSON()).toEqual(before);
  expect(await takeActiveGoals(store, LEASE)).toMatchObject([{ tries: 1 }]);
});

test('hold-intake, on letting go of an active job, wakes a worker as adding a job does', async () => {
  const { store, queue } = await goalsWith({ a: {} });
  const markers = await markersOf(store, queue);
  await takerOf(store, queue)();
  await takeActiveGoals(store, LEASE);
  await store.redis.del(queue.keys.marker);
  expect(await takeActiveGoals(store, { ...LEASE, intake: 'two' })).toBe('busy');

  await holdIntake(store, { intake: 'one' });
  expect(markers).toHaveLength(1);
  expect(await markersOf(store, queue)).toEqual(markers);
  expect(idsOf(await takeActiveGoals(store, { ...LEASE, intake: 'two' }))).toEqual(['a']);
});

test.each([
  ['waiting', {}, 1],
  ['prioritized', { priority: 1 }, 1],
  ['delayed and due', { delay: 1000, timestamp: Date.now() - HOUR_MS }, 1],
  ['delayed', { delay: HOUR_MS }, 0],
])('nudge wakes a worker only for a job that is due: one that is %s', async (_state, options, markers) => {
  const store = await openStore();
  const queue = store.queue('clerk');
  await queue.add('step', {}, options);
  await store.redis.del(queue.keys.marker);

  expect(await nudgeQueues(store, { agents: ['clerk'] })).toEqual([]);
  expect(await markersOf(store, queue)).toHaveLength(markers);
});

test('nudge names the agents for which BullMQ has an active job', async () => {
  const store = await openStore();
  for (const agent of ['busy', 'idle']) await store.queue(agent).add('step', {});
  await takerOf(store, store.queue('busy'))();

  expect(await nudgeQueues(store, { agents: ['busy', 'idle', 'none'] })).toEqual(['busy']);
});

test.each([0, 1, 2])("measure-queues has BullMQ's count, and finds the oldest job at priority %i", async (oldest) => {
  const store = await openStore();
  const queue = store.queue('clerk');
  await queue.add('step', { run: 'a' }, { priority: oldest, timestamp: Date.now() - HOUR_MS });
  for (const priority of [0, 1, 2]) await queue.add('step', { run: 'b' }, { priority });
  await queue.add('step', { run: 'c' }, { delay: HOUR_MS });

  const [{ depth, oldestWaitMs }] = await readQueues(store, { agents: ['clerk'] });
  expect(depth).toBe(await queue.getJobCountByTypes('waiting', 'prioritized'));
  expect(Math.round(oldestWaitMs / HOUR_MS)).toBe(1);
});
