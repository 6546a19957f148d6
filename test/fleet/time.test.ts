import { expect, onTestFinished, test, vi } from 'vitest';
import { listSchedules } from '../../src/store/bullmq/schedules.ts';
import { projectWith } from '../cli/project.ts';
import { projectOf } from '../docs/examples.ts';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { DONE, jobsLeft } from './setup.ts';

const DAY_MS = 24 * 3_600_000;
const GOAL = { agent: 'helper', goal: 'Hello', id: 'a' };
const YEARLY = { cron: '0 0 1 1 *', goal: 'Yearly' };
const EACH_SECOND = { cron: '* * * * * *', goal: 'Tick', context: { shop: 'hidden-shop' } };
const scheduled = (...schedules) => ({ agents: [agentWith([], { schedules })] });
const setUp = (options) => fleetOf({ agents: [agentWith()], script: [DONE], ...options });
const crons = async (fleet) => (await fleet.status()).schedules.map(({ cron }) => cron);
const ticks = async (fleet) => (await fleet.list()).items.map(({ id }) => Number(id.split('.').at(-1))).sort();

test('a delayed run waits on one job, through a message and another time, until it is cancelled', async () => {
  const fleet = await setUp();
  await fleet.enqueue({ ...GOAL, delayMs: 3_600_000 });
  await fleet.send('a', 'Hurry.');
  expect(await fleet.enqueue(GOAL)).toEqual({ id: 'a', created: false });
  await fleet.run('Another');

  expect(await fleet.get('a')).toMatchObject({ status: 'waiting', reason: 'delayed', unread: 1 });
  await until(async () => (await jobsLeft(fleet)) === 1);
  await fleet.cancel('a');
  expect(await fleet.get('a')).toMatchObject({ status: 'cancelled' });
});

test('a run starts no sooner than its time, which must be one clear time', async () => {
  const fleet = await setUp();
  const runAt = new Date(Date.now() + 500).toISOString();

  expect((await fleet.run('Soon', { runAt })).updatedAt >= runAt).toBe(true);
  expect(await fleet.run('Past', { runAt: '2020-01-01T00:00:00+01:00' })).toMatchObject({ status: 'completed' });
  await expect(fleet.enqueue({ ...GOAL, runAt: '2030-01-01T09:00:00' })).rejects.toThrow(/runAt.*offset/);
  await expect(fleet.enqueue({ ...GOAL, runAt, delayMs: 0 })).rejects.toThrow(/both/);
});

test('stepherd run takes a delay and a group', async () => {
  const { cli } = await projectWith({ script: [DONE] });
  const { stdout, stderr } = await cli(['run', 'helper', 'Hello', '--delay', '300ms', '--group', 'cus_1', '--json']);

  expect(JSON.parse(stdout), stderr).toMatchObject({ status: 'completed', group: 'cus_1' });
});

test.for([
  ['cron', '* * *'],
  ['cron', '61 * * * *'],
  ['cron', '0 0 30 2 *'],
  ['timeZone', 'Mars/Olympus'],
  ['goal', ' '],
])('a schedule whose %s is "%s" is refused', ([field, value]) => {
  expect(() => scheduled({ ...YEARLY, [field]: value })).toThrow(new RegExp(`schedules.*0.*${field}`));
});

test('a tick is one run on three workers', async () => {
  const fleet = await setUp({ ...scheduled(EACH_SECOND), workers: 3 });
  await until(async () => (await fleet.list({ status: 'completed' })).items.length >= 2);

  const times = await ticks(fleet);
  expect(new Set(times.map((ms) => Math.floor(ms / 1000))).size).toBe(times.length);
  expect(JSON.stringify(await fleet.status())).not.toContain('hidden-shop');
});

test("the agent's newest worker decides its schedules, and no other worker does", async () => {
  const fleet = await setUp({ ...scheduled(YEARLY), lockMs: 1500 });
  await fleet.startWorker({ agents: [agentWith([], { name: 'other' })] });
  await fleet.startWorker({ ...scheduled(EACH_SECOND), schedules: false });
  await until(async () => (await crons(fleet)).length > 0);
  expect(await fleet.status()).toMatchObject({
    schedules: [{ cron: YEARLY.cron, timeZone: 'UTC' }],
    unclaimedGoals: 0,
  });

  await fleet.startWorker(scheduled({ ...YEARLY, cron: '0 0 2 1 *' }));
  await until(async () => String(await crons(fleet)) === '0 0 2 1 *');
  await fleet.startWorker(scheduled());
  await until(async () => (await crons(fleet)).length === 0);
});

/** Closes the only worker of a daily schedule, and moves the clock on by three days. */
async function afterDowntime() {
  const daily = { cron: `0 ${(new Date().getUTCHours() + 12) % 24} * * *`, goal: 'Daily' };
  const fleet = await setUp(scheduled(daily));
  const [{ id, nextAt }] = await listSchedules(fleet.store);
  await fleet.workers[0].close();
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3 * DAY_MS, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());

  const goals = fleet.store.goalsQueue();
  const missed = Date.parse(nextAt);
  const onlyTheNextIsLeft = async () =>
    String((await goals.getJobs()).map((job) => job?.id)) === `repeat:${id}:${missed + 3 * DAY_MS}`;
  return { fleet, goals, id, missed, caughtUp: () => until(onlyTheNextIsLeft) };
}

test('a worker that keeps no schedules fires none, and one run makes up for the downtime', async () => {
  const { fleet, missed, caughtUp } = await afterDowntime();
  await fleet.startWorker({ schedules: false });
  await until(async () => (await crons(fleet)).length === 0);
  expect(await ticks(fleet)).toEqual([]);

  await fleet.startWorker();
  await caughtUp();
  expect(await ticks(fleet)).toEqual([missed]);
});

test('a second tick that was held through the downtime makes no second run', async () => {
  const { fleet, goals, id, missed, caughtUp } = await afterDowntime();
  await fleet.startWorker();
  await fleet.wait(await until(async () => (await fleet.list()).items[0]?.id));
  await goals.add('goal', { agent: 'helper', goal: 'Daily' }, { jobId: `repeat:${id}:${missed + DAY_MS}` });

  await caughtUp();
  expect(await ticks(fleet)).toEqual([missed]);
});

test('ticks do not pile up behind a pause', async () => {
  const fleet = await setUp({ ...scheduled(EACH_SECOND), workers: 0 });
  await fleet.pause('helper');
  await fleet.startWorker();
  const first = await until(async () => (await ticks(fleet))[0]);
  await until(async () => Date.parse((await fleet.status()).schedules[0].nextAt) > first + 2000);

  expect(await ticks(fleet)).toEqual([first]);
});

test("the manual's agents load and are served", async () => {
  const { load } = await projectOf('docs/scheduling.md');
  const fleet = await setUp({ agents: [await load('jobs/accounts.ts'), await load('jobs/digest.ts')] });

  expect(await fleet.run('Change my address', { group: 'cus_1' })).toMatchObject({ status: 'completed' });
  expect((await fleet.status()).schedules).toMatchObject([{ agent: 'digest', timeZone: 'Europe/Paris' }]);
});
