import { hash } from 'node:crypto';
import { broken, callTool, fail, say, slow } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { until, workerProcesses } from '../support/processes.ts';
import { billOf, goalsAsked, march, resultsOf, runBacklog, tickets, words } from './rows.ts';

const agents = [agentWith([spyTool('read', 'read')])];

/** A number from 0 to 1 that depends only on its arguments, so that the order of requests does not matter. */
function draw(...seeds) {
  return hash('sha1', seeds.join(), 'buffer').readUInt32BE() / 2 ** 32;
}

test.for([1, 2, 3])(
  'the bill never passes the cap, nearly all is used, and begun rows finish (seed %i)',
  async (seed) => {
    const faulted = new Set();
    const script = ({ goal, step }) => {
      const tokens = Math.ceil(50 + 400 * draw(seed, goal, step) ** 2) * (draw(seed, goal, 'long') < 0.02 ? 4 : 1);
      const isLast = step > draw(seed, goal, 'steps') * seed;
      const turn = isLast ? say(words(tokens)) : callTool('read', { text: words(tokens) });
      const luck = faulted.has(goal) ? 1 : draw(seed, goal, step, 'fault');
      if (luck > 0.04) return slow(turn, Math.ceil(20 * draw(seed, goal, 'ms')));
      faulted.add(goal);
      return luck < 0.02 ? fail(500) : broken(turn, 'cut');
    };
    const fleet = await fleetOf({ agents, script, workers: 3, concurrency: 8 });
    // Large enough that one call's worst case, which is what a cap must leave over, is well under 5% of it.
    const maxUsd = 1.5 + 0.3 * draw(seed);
    const { status, reason, spentUsd, lostUsd, reservedUsd, rows } = await runBacklog(
      fleet,
      march(tickets(800), { maxUsd }),
    );

    expect({ status, reason, reservedUsd }).toEqual({ status: 'waiting', reason: 'budget', reservedUsd: 0 });
    expect(billOf(fleet)).toBeLessThanOrEqual(spentUsd + lostUsd + 1e-6);
    expect(spentUsd + lostUsd).toBeLessThanOrEqual(maxUsd);
    expect(spentUsd + lostUsd).toBeGreaterThanOrEqual(0.95 * maxUsd);
    expect(rows).toMatchObject({ failed: 0, waiting: 800 - rows.completed });
    // Only the last few, whose length nobody could know, may be left part done.
    expect(new Set(goalsAsked(fleet)).size - rows.completed).toBeLessThanOrEqual(5);
  },
);

test('the rest wait as budget, and a higher cap finishes them with no row paid for twice', async () => {
  const fleet = await fleetOf({ agents, script: () => say(words(100)) });
  const stopped = await runBacklog(fleet, march(tickets(60), { maxUsd: 0.08 }));
  expect(stopped.message).toContain('Its cap of $0.08');
  expect(stopped.projectedUsd).toBeGreaterThan(0.08);
  expect((await resultsOf(fleet)).at(-1)).toMatchObject({ status: 'waiting', reason: 'budget' });

  await fleet.backlogs.resume('march', { maxUsd: 5 });
  const finished = await fleet.backlogs.wait('march');
  expect(finished).toMatchObject({ status: 'finished', maxUsd: 5, spentUsd: expect.closeTo(billOf(fleet), 6) });
  expect(fleet.claude.requests).toHaveLength(60);
});

test('a cap too small for any call spends nothing', async () => {
  const fleet = await fleetOf({ agents, script: () => say('Done.') });
  expect(await runBacklog(fleet, march(tickets(50), { maxUsd: 0.0001 }))).toMatchObject({ reason: 'budget' });
  expect(fleet.claude.requests).toEqual([]);
});

test('one row that is too large for the cap does not stop the others', async () => {
  const fleet = await fleetOf({ agents, script: () => say('Done.') });
  const rows = tickets(30).with(2, { Id: 'huge', Body: words(100_000) });
  const backlog = await runBacklog(fleet, march(rows, { maxUsd: 2 }));
  expect(backlog).toMatchObject({ reason: 'budget', rows: { completed: 29, waiting: 1 } });
});

test('money is kept back for the rows that wait for approval', async () => {
  const refund = spyTool('refund', 'once', () => 'ok', { needsApproval: true });
  const script = ({ step }) => (step === 1 ? callTool('refund', { why: words(200) }) : say(words(100)));
  const fleet = await fleetOf({ agents: [agentWith([refund])], script });
  await runBacklog(fleet, march(tickets(300), { maxUsd: 0.5 }));

  const { items } = await fleet.list({ status: 'waiting', reason: 'approval', limit: 300 });
  for (const { id, pending } of items) await fleet.approve(id, pending[0].callId);
  const runs = await Promise.all(items.map(({ id }) => fleet.wait(id)));
  expect(new Set(runs.map(({ status }) => status))).toEqual(new Set(['completed']));
});

test('max_tokens is sized from the replies so far, and a reply that it cuts is asked again in full', async () => {
  const script = ({ goal }) => say(words(goal === 'Ticket 9' ? 3000 : 100));
  const fleet = await fleetOf({ agents: [agentWith([], { maxSteps: 1 })], script });
  const { rows, spentUsd } = await runBacklog(fleet, march(tickets(9)));

  const [sized, full, ...more] = fleet.claude.requests.filter((_, index) => goalsAsked(fleet)[index] === 'Ticket 9');
  expect(sized.body.max_tokens).toBeLessThan(300);
  // A cut that had used an attempt would have raised the limit.
  expect([full.body.max_tokens, more]).toEqual([16_000, []]);
  expect(rows.completed).toBe(9);
  expect((await resultsOf(fleet))[8].output).toBe(words(3000));
  expect(spentUsd).toBeCloseTo(billOf(fleet), 6);
});

test('calls in flight at a SIGKILL are booked as lost, and only they are paid for twice', async () => {
  let hangs = true;
  const script = ({ goal }) => slow(say(words(100)), hangs && Number(goal.slice(7)) > 10 ? 60_000 : 0);
  const fleet = await fleetOf({ agents, script, workers: 0 });
  const workers = workerProcesses(fleet, { concurrency: 4 });
  const doomed = await workers.start();
  await fleet.backlogs.start(march(tickets(200), { maxUsd: 0.2 }));
  const { reservedUsd } = await until(async () => {
    const allAsked = fleet.claude.requests.length === 14;
    const backlog = await fleet.backlogs.get('march');
    return allAsked && backlog.rows.completed === 10 && backlog;
  });
  await doomed.kill();
  hangs = false;
  await workers.start();

  const backlog = await runBacklog(fleet, march(tickets(200), { maxUsd: 0.2 }));
  expect(backlog).toMatchObject({ reason: 'budget', lostUsd: reservedUsd, reservedUsd: 0 });
  expect(billOf(fleet)).toBeGreaterThan(backlog.spentUsd);
  expect(billOf(fleet)).toBeLessThanOrEqual(0.2);
  expect(fleet.claude.requests).toHaveLength(backlog.rows.completed + 4);
});

test('a daily cap binds workers that lack the setting, shows in the status, and can be raised', async () => {
  const fleet = await fleetOf({ agents, script: () => say(words(200)), workers: 0, lockMs: 3000 });
  expect((await fleet.status()).dailyCap).toBeNull();
  const strict = await fleet.startWorker({ dailyUsd: 0.2, agents: [agentWith([], { name: 'other' })] });
  await fleet.startWorker();

  expect(await runBacklog(fleet, march(tickets(80)))).toMatchObject({ status: 'waiting', reason: 'budget' });
  const live = await fleet.run(words(2000));
  expect(live).toMatchObject({ reason: 'budget', message: expect.stringContaining('STEPHERD_DAILY_USD') });
  const spentUsd = expect.closeTo(billOf(fleet), 6);
  expect((await fleet.status()).dailyCap).toEqual({ maxUsd: 0.2, spentUsd, lostUsd: 0, reservedUsd: 0 });
  expect(billOf(fleet)).toBeLessThanOrEqual(0.2);

  await fleet.startWorker({ dailyUsd: 50 });
  await strict.close();
  expect((await fleet.wait(live.id, { until: 'ended' })).status).toBe('completed');
  await expect.poll(async () => (await fleet.backlogs.get('march')).rows.completed).toBe(80);
  expect((await fleet.status()).dailyCap.maxUsd).toBe(50);
});

test('a reservation whose settling Redis has lost counts as spent, and holds no row up', async () => {
  const undoSettling = spyTool('look', 'read', async (_input, { runId }) => {
    const { redis, key } = fleet.store;
    const reservation = { amount: '400000000', scopes: ['backlog:march'], run: runId };
    await redis.hset(
      key('reservations'),
      await redis.hget(key(`run:${runId}`), 'reservation'),
      JSON.stringify(reservation),
    );
    await redis.hincrby(key('cap:backlog:march'), 'reserved', reservation.amount);
  });
  const fleet = await fleetOf({ agents: [agentWith([undoSettling])], script: [callTool('look'), say('Done.')] });

  expect(await runBacklog(fleet, march(tickets(1)))).toMatchObject({ status: 'finished', lostUsd: 0.4 });
  expect(await fleet.store.redis.hget(fleet.store.key('cap:backlog:march'), 'reserved')).toBe('0');
});
