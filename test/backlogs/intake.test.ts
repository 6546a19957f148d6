import { say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { goalsAsked, march, resultsOf, runBacklog, tickets } from './rows.ts';

const echoing = (changes = {}) =>
  fleetOf({ agents: [agentWith()], script: ({ goal }) => say(`Re ${goal}`), ...changes });

test('a bad row, however late in the file, is named and nothing is stored', async () => {
  const fleet = await echoing({ workers: 0 });
  const good = tickets(2500);
  async function* unreadable() {
    yield* good;
    throw new Error('line 2502 is broken');
  }
  const before = await fleet.store.redis.keys('*');
  for (const [options, message] of [
    [march([...good, { Id: ' t7 ', Body: 'Again' }]), /row 2501.*"t7" is a duplicate: data row 7/],
    [march([...good, { Id: ' ', Body: 'No id' }]), /row 2501.*is empty/],
    [march([...good, { Id: 'x', Body: ' ' }]), /row 2501.*goal is empty/],
    [march([...good, { Id: 'x', Body: Number.NaN }]), /row 2501.*not JSON/],
    [march([...good, 'text']), /row 2501.*expected an object/],
    [march([...good, { Id: 't1', Body: 'Again' }], { limit: 3 }), /duplicate/],
    [march(good, { goal: '{{Subject}}' }), /no column "Subject".*"Id", "Body"/],
    [march(good, { idColumn: 'Key' }), /no column "Key"/],
    [march(good, { maxUsd: undefined }), /maxUsd/],
    [march([]), /no rows/],
    [march(unreadable()), /line 2502/],
  ]) {
    await expect(fleet.backlogs.start(options)).rejects.toThrow(message);
  }
  expect(await fleet.store.redis.keys('*')).toEqual(before);
});

test('ids keep their leading zeros, and belong to their backlog', async () => {
  const fleet = await echoing();
  const rows = (Body) => [
    { ' ID ': '007', Body },
    { ' ID ': '7', Body },
  ];
  await Promise.all([runBacklog(fleet, march(rows('a'))), runBacklog(fleet, march(rows('b'), { name: 'april' }))]);

  expect((await resultsOf(fleet)).map(({ id, output }) => `${id} ${output}`)).toEqual(['007 Re a', '7 Re a']);
  expect((await resultsOf(fleet, 'april')).map(({ output }) => output)).toEqual(['Re b', 'Re b']);
});

test('without an id column, identical rows each run, and are known again in another order and spelling', async () => {
  const fleet = await echoing();
  const bare = { idColumn: undefined, goal: undefined };
  const [a, b] = [
    { n: 1, text: 'a' },
    { n: 2, text: 'b' },
  ];
  await runBacklog(fleet, march([a, a, b], bare));
  expect(goalsAsked(fleet).map((goal) => JSON.parse(goal))).toEqual(expect.arrayContaining([a, b]));

  const again = await runBacklog(fleet, march([{ Text: 'b', N: '2' }, a, a, a], bare));
  expect(again.rows).toMatchObject({ total: 4, completed: 4 });
  expect(fleet.claude.requests).toHaveLength(4);
});

test('a longer, reordered file pays only for its new rows, and sets the order of the results', async () => {
  const fleet = await echoing();
  expect((await runBacklog(fleet, march(tickets(20), { limit: 8 }))).rows).toMatchObject({ total: 8, completed: 8 });
  const longer = tickets(30).reverse();
  await runBacklog(fleet, march(longer));

  expect(goalsAsked(fleet).sort()).toEqual(longer.map(({ Body }) => Body).sort());
  expect(await resultsOf(fleet)).toMatchObject(longer.map((cells) => ({ cells, output: `Re ${cells.Body}` })));
});

test('a changed row is taken if it has not run, and reported if it has', async () => {
  const fleet = await echoing({ workers: 0 });
  await fleet.backlogs.start(march(tickets(2)));
  await fleet.backlogs.start(march([...tickets(1), { Id: 't2', Body: 'Mended' }]));
  await fleet.startWorker();
  await fleet.backlogs.wait('march');
  expect(goalsAsked(fleet)).toEqual(['Ticket 1', 'Mended']);

  await expect(fleet.backlogs.start(march(tickets(3)))).rejects.toThrow(
    /changed since they were run: row 2 \(id "t2"\)/,
  );
  await expect(fleet.backlogs.start(march(tickets(1), { goal: 'Sort {{Body}}' }))).rejects.toThrow(/another goal/);
  expect((await fleet.backlogs.get('march')).rows.total).toBe(2);
});

test('a backlog whose intake was cut short goes on only with its file', async () => {
  const fleet = await echoing({ workers: 0 });
  await fleet.backlogs.start(march(tickets(3)));
  await fleet.store.redis.hset(fleet.store.key('backlog:march'), 'state', 'loading');
  await fleet.startWorker();

  await expect(fleet.backlogs.pause('march')).rejects.toThrow(/start it again with its file/);
  await expect(fleet.backlogs.resume('march')).rejects.toThrow(/start it again with its file/);
  expect((await runBacklog(fleet, march(tickets(6)))).rows).toMatchObject({ total: 6, completed: 6 });
});

test('an estimate is within 15% of the bill, and the full run reuses its sample', async () => {
  const fleet = await echoing({ script: ({ goal }) => say(goal.repeat(20 + (Number(goal.slice(7)) % 5))) });
  const options = march(tickets(100));
  const { backlog, sample } = await fleet.backlogs.estimate({ ...options, sample: 20 });
  expect(backlog).toMatchObject({ status: 'paused', reason: 'sampled', rows: { completed: 20, notStarted: 80 } });
  expect(sample.filter(({ cells, output }) => output.startsWith(cells.Body))).toHaveLength(20);
  expect((await fleet.backlogs.estimate({ ...options, sample: 20 })).sample).toEqual(sample);

  const { spentUsd } = await runBacklog(fleet, options);
  expect(Math.abs(backlog.forecast.live.usd.likely / spentUsd - 1)).toBeLessThan(0.15);
  expect(fleet.claude.requests).toHaveLength(100);
});
