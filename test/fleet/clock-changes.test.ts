import { expect, onTestFinished, test, vi } from 'vitest';
import { nextTick } from '../../src/store/bullmq/next-tick.ts';
import { seeded } from '../support/dice.ts';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { DONE } from './setup.ts';

const HOUR_MS = 3_600_000;
const at = (time) => Date.parse(`2027-${time}Z`);

const NIGHTS = [
  ['30 1 * * *', 'America/New_York', ['11-06T05:30', '11-07T05:30', '11-08T06:30']],
  ['0 2 * * *', 'Europe/Paris', ['10-30T00:00', '10-31T00:00', '11-01T01:00']],
  ['0,30 2 * * SUN', 'Europe/Paris', ['10-24T00:30', '10-31T00:00', '10-31T00:30', '11-07T01:00']],
  ['30 23 * * *', 'America/Santiago', ['04-03T02:30', '04-04T02:30', '04-05T03:30']],
  ['45 1 * * *', 'Australia/Lord_Howe', ['04-02T14:45', '04-03T14:45', '04-04T15:15']],
  ['30 2 * * *', 'America/New_York', ['03-13T07:30', '03-14T07:30', '03-15T06:30']],
  ['0 3 * * *', 'America/New_York', ['03-13T08:00', '03-14T07:00', '03-15T07:00']],
  ['0 0 * * *', 'America/Santiago', ['09-04T04:00', '09-05T04:00', '09-06T03:00']],
  ['15 2 * * *', 'Australia/Lord_Howe', ['10-01T15:45', '10-02T15:45', '10-03T15:15']],
  ['*/30 1 * * *', 'America/New_York', ['11-07T05:00', '11-07T05:30', '11-07T06:00', '11-07T06:30', '11-08T06:00']],
];

test.each(NIGHTS)(
  '"%s" in %s has the same ticks over a change of the clocks, whenever it is asked',
  (cron, zone, times) => {
    const ticks = times.map(at);
    const below = seeded(10);
    for (const [index, next] of ticks.slice(1).entries()) {
      const last = ticks[index];
      const span = Math.min(next - last, 2 * HOUR_MS);
      const moments = Array.from({ length: 12 }, () => [last + below(span), next - 1 - below(span)]);
      for (const askedAt of [last, next - 1, ...moments.flat()])
        expect(new Date(nextTick(cron, zone, askedAt)), new Date(askedAt).toISOString()).toEqual(new Date(next));
    }
  },
);

test.each([
  ['0 * * * *', HOUR_MS],
  ['*/20 * * * *', HOUR_MS / 3],
  ['* * * * * *', 1000],
])('"%s" keeps its pace as the clocks go back and forward', (cron, everyMs) => {
  const below = seeded(10);
  for (const change of ['11-07T06:00', '03-14T07:00'].map(at)) {
    const moments = Array.from({ length: 30 }, () => change - 2 * HOUR_MS + below(4 * HOUR_MS));
    for (const askedAt of [change - 1, change, ...moments])
      expect(nextTick(cron, 'America/New_York', askedAt)).toBe((Math.floor(askedAt / everyMs) + 1) * everyMs);
  }
});

/** A fleet whose schedule is at 01:30 in New York, on the night of 2040 when that hour comes twice. */
async function onTheLongNight(startAt) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.parse(`2040-11-04T${startAt}Z`), shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const schedules = [{ cron: '30 1 * * *', timeZone: 'America/New_York', goal: 'Nightly' }];
  const fleet = await fleetOf({ agents: [agentWith([], { schedules })], script: [DONE] });
  return { fleet, nextAt: async () => (await fleet.status()).schedules[0].nextAt };
}

test("a tick that is taken late, after the clocks have gone back, is followed by the next night's", async () => {
  const { fleet, nextAt } = await onTheLongNight('05:00');
  expect(await nextAt()).toBe('2040-11-04T05:30:00.000Z');
  await fleet.workers[0].close();
  vi.setSystemTime(Date.parse('2040-11-04T06:10Z'));
  await fleet.startWorker();

  await expect.poll(async () => (await fleet.list()).items).toHaveLength(1);
  expect(await nextAt()).toBe('2040-11-05T06:30:00.000Z');
});

test('a schedule that is installed in the repeated hour waits for the next night', async () => {
  const { nextAt } = await onTheLongNight('06:10');

  expect(await nextAt()).toBe('2040-11-05T06:30:00.000Z');
});
