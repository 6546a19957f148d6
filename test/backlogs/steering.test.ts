import { subagent } from 'stepherd';
import { callTool, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { goalsAsked, march, resultsOf, runBacklog, tickets } from './rows.ts';

const agents = [agentWith()];
const numberOf = (goal) => Number(goal.slice('Ticket '.length));
const asked = (fleet, count) => until(() => fleet.claude.requests.length >= count);

/** Answers the first five rows, and holds the rest until the gate opens. */
function heldBy({ opened }) {
  return async ({ goal }) => {
    if (numberOf(goal) > 5) await opened;
    return say('Done.');
  };
}

test('one row runs alone, then four, and only then the rest', async () => {
  const seen = [];
  const script = async ({ goal }) => {
    seen[numberOf(goal)] = (await fleet.backlogs.get('march')).rows;
    return say('Done.');
  };
  const fleet = await fleetOf({ agents, script });
  await runBacklog(fleet, march(tickets(30)));

  expect(seen[1].notStarted).toBe(29);
  expect(seen.slice(2, 6).every(({ completed, notStarted }) => completed >= 1 && notStarted >= 25)).toBe(true);
  expect(seen.slice(6).every(({ completed }) => completed >= 5)).toBe(true);
});

test('a pause lets calls in flight end and begins no more, and a resume runs each row once', async () => {
  const held = gate();
  const fleet = await fleetOf({ agents, script: heldBy(held), concurrency: 4 });
  await fleet.backlogs.start(march(tickets(40)));
  await asked(fleet, 9);
  await fleet.backlogs.pause('march');
  held.open();
  expect(await fleet.backlogs.wait('march')).toMatchObject({ status: 'paused', rows: { completed: 9 } });
  expect(fleet.claude.requests).toHaveLength(9);

  await fleet.backlogs.resume('march');
  expect(await fleet.backlogs.wait('march')).toMatchObject({ status: 'finished', rows: { completed: 40 } });
  expect(fleet.claude.requests).toHaveLength(40);
});

test("a pause holds the rows' sub-agents too", async () => {
  const look = spyTool('look', 'read', () => fleet.backlogs.pause('march').then(() => 'ok'));
  const scout = subagent(agentWith([look], { name: 'scout' }), { description: 'Scouts.' });
  const script = ({ goal }) => [goal === 'Look' ? callTool('look') : callTool('scout', { goal: 'Look' }), say('Done.')];
  const fleet = await fleetOf({ agents: [agentWith([scout])], script });
  await fleet.backlogs.start(march(tickets(1)));
  await until(async () => (await fleet.list({ agent: 'scout', reason: 'paused' })).items[0]);
  expect(fleet.claude.requests).toHaveLength(2);

  await fleet.backlogs.resume('march');
  expect(await fleet.backlogs.wait('march')).toMatchObject({ status: 'finished', rows: { completed: 1 } });
  expect(fleet.claude.requests).toHaveLength(4);
});

test('started again, a backlog keeps each choice that is not made anew', async () => {
  const { backlogs } = await fleetOf({ agents, workers: 0 });
  const start = (choices) => backlogs.start(march(tickets(1), choices));
  const { finishBy } = await start({ mode: 'batch', finishInMs: 3_600_000, model: 'claude-opus-5-6', effort: 'low' });

  const kept = { mode: 'batch', finishBy: expect.stringMatching(finishBy), model: 'claude-opus-5-6', effort: 'low' };
  expect(await start()).toMatchObject(kept);
  expect(await start({ effort: 'high' })).toMatchObject({ ...kept, effort: 'high' });
  expect(await start({ mode: 'live', model: 'other' })).toMatchObject({ mode: 'live', finishBy: null, effort: null });
});

test('a cancelled backlog keeps its results and cannot go on, and removing it leaves nothing', async () => {
  const fleet = await fleetOf({ agents, script: heldBy(gate()), concurrency: 4 });
  await fleet.backlogs.start(march(tickets(300)));
  await asked(fleet, 9);
  await expect(fleet.backlogs.remove('march')).rejects.toThrow(/cancel it first/);
  await fleet.backlogs.cancel('march');
  expect(await fleet.backlogs.wait('march')).toMatchObject({ status: 'cancelled', reservedUsd: 0 });

  const statuses = (await resultsOf(fleet)).map(({ status }) => status);
  expect(statuses).toEqual([...Array(5).fill('completed'), ...Array(295).fill('cancelled')]);
  await expect(fleet.backlogs.resume('march')).rejects.toMatchObject({ code: 'conflict' });

  await fleet.backlogs.remove('march');
  await expect.poll(() => fleet.store.redis.keys('*march*')).toEqual([]);
  expect(await fleet.store.redis.keys('*:runs:*')).toEqual([]);
  expect(await fleet.backlogs.list()).toEqual([]);
  await expect(fleet.backlogs.get('march')).rejects.toMatchObject({ code: 'not_found' });
});

test('a backlog whose first rows fail pauses and says why, and a redrive finishes it', async () => {
  const fleet = await fleetOf({ agents, script: () => fail(400, { message: 'Bad prompt' }) });
  const paused = await runBacklog(fleet, march(tickets(50)));
  expect(paused).toMatchObject({ status: 'paused', reason: 'failing', rows: { failed: 5, notStarted: 45 } });
  expect(paused.message).toMatch(/5 of its last 5 rows failed.*Bad prompt/);

  fleet.claude.script(() => say('Done.'));
  expect(await fleet.backlogs.redrive('march')).toEqual({ count: 5 });
  expect((await fleet.backlogs.wait('march')).rows).toMatchObject({ completed: 50, failed: 0 });
});

test('a backlog that begins to fail later pauses too, and its dead letters go with it', async () => {
  const script = ({ goal }) => (numberOf(goal) <= 10 || numberOf(goal) % 15 === 0 ? say('Done.') : fail(400));
  const fleet = await fleetOf({ agents, script, concurrency: 4 });
  const { reason, rows } = await runBacklog(fleet, march(tickets(500)));
  expect(reason).toBe('failing');
  expect(rows.failed).toBeLessThan(100);

  await fleet.backlogs.remove('march');
  expect((await fleet.status()).deadLetters).toBe(0);
});

test('a minority of quick failures does not pause a backlog whose good rows are slow', async () => {
  const held = gate();
  const script = (asked) => (numberOf(asked.goal) % 4 === 0 ? fail(400) : heldBy(held)(asked));
  const fleet = await fleetOf({ agents, script, concurrency: 120 });
  await fleet.backlogs.start(march(tickets(120).map((row, index) => (index > 4 ? row : { ...row, Body: 'Ticket 1' }))));
  await until(async () => (await fleet.backlogs.get('march')).rows.failed === 29);
  held.open();
  expect(await fleet.backlogs.wait('march')).toMatchObject({ status: 'finished', rows: { completed: 91 } });
});

test.for(['claude-opsu-5-6', 'claude-haiku-4-5'])(
  "the wrong model %s never holds the agent's live goals",
  async (model) => {
    const fleet = await fleetOf({ agents, script: () => say('Done.') }, { expectRejections: true });
    fleet.claude.retire('claude-haiku-4-5');
    const paused = await runBacklog(fleet, march(tickets(20), { model }));
    expect(paused).toMatchObject({ reason: 'failing', message: expect.stringContaining(model), spentUsd: 0 });
    expect((await fleet.run('Live')).status).toBe('completed');

    await fleet.backlogs.start(march(tickets(20), { model: 'claude-haiku-5-5' }));
    await fleet.backlogs.redrive('march');
    expect((await fleet.backlogs.wait('march')).rows.completed).toBe(20);
    expect(fleet.claude.requests.at(-1).body.model).toBe('claude-haiku-5-5');
  },
);

test('a live goal takes the first slot that comes free', async () => {
  const held = gate();
  const fleet = await fleetOf({ agents, script: heldBy(held), concurrency: 1 });
  await fleet.backlogs.start(march(tickets(1000)));
  await asked(fleet, 6);
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Live' });
  held.open();
  await fleet.wait(id);
  expect(goalsAsked(fleet)[6]).toBe('Live');
});

test('a worker that takes no backlogs leaves their rows alone', async () => {
  const fleet = await fleetOf({ agents, script: heldBy(gate()), concurrency: 1 });
  await fleet.backlogs.start(march(tickets(20)));
  await asked(fleet, 6);
  await fleet.workers[0].close({ graceMs: 0 });
  fleet.claude.script(() => say('Done.'));
  await fleet.startWorker({ backlogs: [] });
  await until(async () => (await fleet.store.queue('helper').getDelayedCount()) > 0);

  expect((await fleet.run('Live')).status).toBe('completed');
  expect(goalsAsked(fleet).slice(6)).toEqual(['Live']);
});

test('rows that need approval wait for it while the others finish', async () => {
  const refund = spyTool('refund', 'once', () => 'ok', { needsApproval: true });
  const script = ({ goal, step }) => (numberOf(goal) % 10 === 1 && step === 1 ? callTool('refund') : say('Done.'));
  const fleet = await fleetOf({ agents: [agentWith([refund])], script });
  const waiting = await runBacklog(fleet, march(tickets(20)));
  expect(waiting).toMatchObject({ status: 'waiting', reason: 'approval', rows: { completed: 18, waiting: 2 } });

  for (const { id, pending } of (await fleet.list({ status: 'waiting' })).items)
    await fleet.approve(id, pending[0].callId);
  expect((await fleet.backlogs.wait('march')).rows.completed).toBe(20);
  expect(refund.execute).toHaveBeenCalledTimes(2);
});

test("retention deletes ended runs, but not a backlog's", async () => {
  const fleet = await fleetOf({ agents, script: () => say('Done.'), retentionMs: 1, lockMs: 1500 });
  await runBacklog(fleet, march(tickets(3)));
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Live' });
  await until(async () => (await fleet.store.redis.exists(fleet.store.key(`run:${id}`))) === 0);
  expect((await resultsOf(fleet)).map(({ output }) => output)).toEqual(['Done.', 'Done.', 'Done.']);
});
