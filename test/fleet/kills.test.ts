import { callTool, callTools, slow } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { until } from '../support/processes.ts';
import { DONE, enqueue, jobsLeft, processFleet } from './setup.ts';

test('after a kill mid-call, only a once call and a keyed call older than 23 hours are not run again', async () => {
  const effects = { read: 'read', idempotent: 'idempotent', keyed: 'keyed', once: 'once', old: 'keyed' };
  const { fleet, processes } = await processFleet(({ goal }) => [callTool(effects[goal], { hold: true }), DONE]);
  const victim = await processes.start();
  for (const run of Object.keys(effects)) await enqueue(fleet, run).then(() => processes.inCall({ run }));
  await victim.kill();
  const starts = (run) => processes.ledger({ event: 'start', run });
  await fleet.store.redis.hincrby(fleet.store.key(`write:${starts('old')[0].key}`), 'at', -23 * 3_600_000);
  await processes.start();

  for (const id of ['read', 'idempotent', 'keyed']) {
    expect(await fleet.wait(id)).toMatchObject({ status: 'completed', steps: 2, toolErrors: 0 });
    expect(starts(id).map(({ key }) => key)).toEqual([starts(id)[0].key, starts(id)[0].key]);
  }
  for (const id of ['once', 'old']) {
    const pending = [{ tool: effects[id], input: { hold: true }, reason: 'outcome_unknown' }];
    expect(await fleet.wait(id)).toMatchObject({ status: 'waiting', reason: 'outcome_unknown', pending });
    expect(starts(id)).toHaveLength(1);
  }
  await expect.poll(() => jobsLeft(fleet)).toBe(0);
});

test('after a kill, a saved reply and saved results are used, and an unsaved reply is asked for again', async () => {
  let killed = false;
  const calls = callTools(
    ['read', { n: 1 }],
    ['once', { n: 2 }],
    ['idempotent', { n: 3 }],
    ['read', { n: 4, hold: true }],
  );
  const { fleet, processes } = await processFleet(({ goal }) =>
    goal === 'saved' ? [calls, DONE] : killed ? DONE : slow(DONE, 600_000),
  );
  const victim = await processes.start();
  await Promise.all([enqueue(fleet, 'saved'), enqueue(fleet, 'unsaved')]);
  await processes.inCall({ n: 4 });
  await until(() => fleet.claude.requests.filter(({ status }) => status === 200).length === 2);
  killed = Boolean(await victim.kill());
  await processes.start();

  expect(await fleet.wait('saved')).toMatchObject({ status: 'completed', steps: 2 });
  expect(await fleet.wait('unsaved')).toMatchObject({ status: 'completed', steps: 1 });
  expect(processes.ledger({ event: 'start' }).map(({ n }) => n)).toEqual([1, 2, 3, 4, 4]);
  expect(fleet.claude.requests).toHaveLength(4);
});

test('a frozen worker is fenced when it wakes, and its late write settles the run', async () => {
  const { fleet, processes } = await processFleet(({ goal }) => [
    callTools([goal, { n: 1, hold: true }], ['once', { n: 2 }]),
    DONE,
  ]);
  const zombie = await processes.start({ graceMs: 30_000 });
  for (const run of ['once', 'read']) await enqueue(fleet, run).then(() => processes.inCall({ run }));
  zombie.signal('SIGSTOP');
  const heir = await processes.start();
  expect(await fleet.wait('once')).toMatchObject({ reason: 'outcome_unknown' });
  expect(await fleet.wait('read')).toMatchObject({ status: 'completed' });

  processes.release();
  zombie.signal('SIGCONT');
  expect(await fleet.wait('once', { until: 'ended' })).toMatchObject({ status: 'completed', steps: 2, pending: [] });
  zombie.signal('SIGTERM');
  expect(await zombie.exited).toBe(0);

  expect((await fleet.calls('once'))[0].result.pid).toBe(zombie.pid);
  expect((await fleet.calls('read')).map(({ result }) => result.pid)).toEqual([heir.pid, heir.pid]);
  expect(processes.ledger({ event: 'start', tool: 'once' })).toHaveLength(3);
  expect(fleet.claude.requests).toHaveLength(4);
});

test('a run that keeps killing its worker fails as crash_loop, and its neighbours finish', async () => {
  const { fleet, processes } = await processFleet(({ goal }) => [
    callTool('read', goal === 'poison' ? { die: true, ms: 100 } : { ms: 400 }),
    DONE,
  ]);
  const neighbours = ['a', 'b', 'c'];
  for (const id of ['poison', ...neighbours]) await enqueue(fleet, id);
  for (let deaths = 0; deaths < 7; deaths += 1) expect(await (await processes.start()).exited).toBe('SIGKILL');
  await processes.start();

  expect(await fleet.wait('poison')).toMatchObject({ status: 'failed', reason: 'crash_loop' });
  for (const id of neighbours) expect(await fleet.wait(id)).toMatchObject({ status: 'completed' });
  expect((await fleet.deadLetters.list()).items).toMatchObject([{ id: 'poison', reason: 'crash_loop' }]);
});
