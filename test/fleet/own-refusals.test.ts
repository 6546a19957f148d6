import { fail, raw, say, slow } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { ended, scene, start } from '../governing/scenes.ts';
import { until } from '../support/processes.ts';

const OK = say('Done.');
const BLOCKED = raw({ status: 403, headers: { 'content-type': 'text/html' }, body: '<h1>Blocked</h1>' });
const tooMany = (seconds) => fail(429, { headers: { 'retry-after': String(seconds) } });

test("a 403 that others do not get is the run's own", async () => {
  const fleet = await scene([], ({ goal }) => (goal === 'bad' ? BLOCKED : OK));
  expect(await fleet.run('bad')).toMatchObject({
    status: 'failed',
    reason: 'request_rejected',
    message: expect.stringContaining('403'),
  });
  expect(await fleet.run('good')).toMatchObject({ status: 'completed' });
});

test('a 403 that all get fails no run', async () => {
  const fleet = await scene([], () => OK);
  fleet.claude.outage(BLOCKED);
  const id = await start(fleet);
  await until(async () => (await fleet.status()).agents[0].held);
  fleet.claude.outage(undefined);
  expect(await ended(fleet, id)).toMatchObject({ status: 'completed' });
});

test.for([1, 4])('with %i slots, a 429 that lasts while others get through is a dead letter', async (concurrency) => {
  const fleet = await scene(
    [],
    ({ goal }) => (goal === 'bad' ? tooMany(0.1) : slow(OK, 20)),
    {},
    { concurrency, retryMs: 1000 },
  );
  const bad = await start(fleet, { goal: 'bad' });
  do expect(await fleet.run('good')).toMatchObject({ status: 'completed' });
  while ((await fleet.get(bad)).status !== 'failed');
  expect((await fleet.deadLetters.list()).items).toMatchObject([{ id: bad, message: expect.stringContaining('429') }]);
});

test('a 429 that everyone gets fails no run, however long it lasts', async () => {
  const fleet = await scene([], () => OK, {}, { retryMs: 100 });
  await fleet.run('Before');
  fleet.claude.outage(tooMany(0.1));
  const ids = [await start(fleet), await start(fleet)];
  await until(() => fleet.claude.requests.length > 12);
  fleet.claude.outage(undefined);
  for (const id of ids) expect(await ended(fleet, id)).toMatchObject({ status: 'completed' });
});

test('a fleet at its rate limit fails no run', async () => {
  let windowEnds = 0;
  let left = 0;
  const limited = () => {
    if (Date.now() > windowEnds) [windowEnds, left] = [Date.now() + 200, 3];
    return left-- > 0 ? OK : tooMany(0.2);
  };
  const fleet = await scene([], limited, {}, { retryMs: 2000, workers: 2, concurrency: 8 });
  const ids = await Promise.all(Array.from({ length: 40 }, () => start(fleet)));
  for (const id of ids) expect(await ended(fleet, id)).toMatchObject({ status: 'completed' });
});

test('a retry-after of a month holds the model for minutes, and resume lifts the hold', async () => {
  const fleet = await scene([], () => OK);
  fleet.claude.outage(tooMany(30 * 86_400));
  const id = await start(fleet);
  const { until: heldUntil } = await until(async () => (await fleet.status()).holds[0]);
  expect(Date.parse(heldUntil) - Date.now()).toBeLessThanOrEqual(120_000);

  fleet.claude.outage(undefined);
  await fleet.resume();
  expect(await fleet.wait(id, { timeoutMs: 60_000 })).toMatchObject({ status: 'completed' });
});
