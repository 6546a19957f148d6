import { callTool, fail, reply, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { claimStep } from '../../src/store/runs/claim.ts';
import { commitStep } from '../../src/store/runs/commit.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { lockJob } from '../support/lua.ts';

const idsOf = ({ items }) => items.map(({ id }) => id);

async function allPages(list, limit) {
  const ids = [];
  let cursor;
  do {
    const page = await list({ limit, cursor });
    ids.push(...idsOf(page));
    cursor = page.cursor;
  } while (cursor);
  return ids;
}

/** Oldest first: four dead letters, a completed run, and a goal that no worker serves. */
async function mixedFleet() {
  const turns = { bad: fail(400), empty: reply({ content: [], stopReason: 'end_turn' }), good: say('Done.') };
  const agents = [agentWith(), agentWith([], { name: 'other' })];
  const fleet = await fleetOf({ agents, script: ({ goal }) => turns[goal] });
  const runs = { a: 'bad', b: 'bad', c: 'empty', d: 'bad', e: 'good' };
  for (const [id, goal] of Object.entries(runs)) await fleet.run(goal, { id, agent: id === 'd' ? 'other' : 'helper' });
  await fleet.enqueue({ agent: 'unserved', goal: 'Hi', id: 'f' });
  return fleet;
}

test('runs are listed newest first, in pages, by agent, status and reason', async () => {
  const fleet = await mixedFleet();
  const list = async (filter) => (await allPages((page) => fleet.list({ ...filter, ...page }), 2)).join('');

  expect(await list({})).toBe('fedcba');
  expect(await list({ agent: 'helper' })).toBe('ecba');
  expect(await list({ status: 'failed' })).toBe('dcba');
  expect(await list({ agent: 'helper', reason: 'request_rejected' })).toBe('ba');
  expect(await list({ agent: 'nobody' })).toBe('');
  for (const filter of [{ status: 'done' }, { limit: 0 }, { limit: 1001 }, { cursor: 'x' }]) {
    await expect(fleet.list(filter)).rejects.toMatchObject({ code: 'invalid' });
  }
});

test('status counts runs, dead letters and workers by agent', async () => {
  expect(await (await mixedFleet()).status()).toMatchObject({
    agents: [
      { agent: 'helper', runs: { failed: 3, completed: 1, running: 0 }, deadLetters: 3, workers: 1, held: null },
      { agent: 'other', runs: { failed: 1 }, deadLetters: 1, workers: 1 },
      { agent: 'unserved', runs: { queued: 1 }, deadLetters: 0, workers: 0 },
    ],
    workers: [{ pid: process.pid }],
  });
});

test('dead letters are listed, and grouped by agent and reason', async () => {
  const { deadLetters } = await mixedFleet();
  expect(await allPages((page) => deadLetters.list(page), 3)).toEqual(['d', 'c', 'b', 'a']);
  expect(idsOf(await deadLetters.list({ reason: 'request_rejected' }))).toEqual(['d', 'b', 'a']);
  const [, b, a] = (await deadLetters.list({ agent: 'helper' })).items;
  expect(await deadLetters.groups({ agent: 'helper' })).toMatchObject([
    { reason: 'request_rejected', count: 2, firstSeen: a.failedAt, lastSeen: b.failedAt, sample: b },
    { reason: 'empty_reply', count: 1 },
  ]);
});

test('a bulk action takes the oldest first, and changes nothing in a dry run or when refused', async () => {
  const fleet = await mixedFleet();
  const { deadLetters } = fleet;
  for (const action of ['redrive', 'remove']) {
    expect(await deadLetters[action]({ all: true, limit: 2, dryRun: true })).toEqual({
      count: 2,
      ids: ['a', 'b'],
      dryRun: true,
    });
    expect((await deadLetters[action]({ ids: ['d', 'b', 'b'], limit: 1, dryRun: true })).ids).toEqual(['b']);
    expect((await deadLetters[action]({ ids: [], all: true })).count).toBe(0);
    await expect(deadLetters[action]({})).rejects.toMatchObject({ code: 'invalid' });
    await expect(deadLetters[action]({ ids: ['a', 'e'] })).rejects.toMatchObject({ code: 'not_found' });
  }
  await expect(fleet.redrive('e')).rejects.toMatchObject({ code: 'conflict' });
  await expect(fleet.redrive('z')).rejects.toMatchObject({ code: 'not_found' });

  expect((await deadLetters.remove({ agent: 'helper', reason: 'request_rejected' })).ids).toEqual(['a', 'b']);
  expect(await fleet.get('a')).toMatchObject({ status: 'failed' });
  expect(idsOf(await deadLetters.list())).toEqual(['d', 'c']);
});

test.each([false, true])('a redrive (restart: %s) finishes the run and repeats no write', async (restart) => {
  const tools = ['read', 'keyed', 'once'].map((effect) => spyTool(effect, effect));
  const calls = tools.map(({ name }) => callTool(name, {}));
  const fleet = await fleetOf({ agents: [agentWith(tools)], script: ({ step }) => calls[step - 1] ?? fail(400) });
  expect(await fleet.run('Hi', { id: 'a' })).toMatchObject({ status: 'failed' });
  fleet.claude.script(({ step }) => calls[step - 1] ?? say('Done.'));
  await fleet.redrive('a', { restart });

  expect(await fleet.wait('a')).toMatchObject({ status: 'completed', message: null, toolErrors: 0 });
  expect(tools.map(({ execute }) => execute.mock.calls.length)).toEqual([restart ? 2 : 1, 1, 1]);
  expect(await fleet.deadLetters.groups()).toEqual([]);
});

test('thousands of dead letters are each listed, redriven or removed once', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  const { store, deadLetters } = fleet;
  // Failed through the store, which is much quicker than through the model.
  const failRun = async (runId) => {
    await fleet.enqueue({ agent: 'helper', goal: 'Hi', id: runId });
    const jobId = await lockJob(store, runId, 'token');
    const { claim } = await claimStep(store, {
      claimId: runId,
      runId,
      jobId,
      token: 'token',
      model: 'm',
      backlogs: 'all',
    });
    await commitStep(store, claim, { kind: 'end', status: 'failed', reason: 'max_steps', message: 'Stopped.' }, []);
  };
  for (let batch = 0; batch < 40; batch += 1) {
    await Promise.all(Array.from({ length: 100 }, (_, place) => failRun(`${batch}/${place}`)));
  }

  const oldestFirst = (await allPages((page) => deadLetters.list(page), 1000)).reverse();
  expect(new Set(oldestFirst).size).toBe(4000);
  expect(new Set(await allPages((page) => fleet.list(page), 1000)).size).toBe(4000);
  expect((await deadLetters.redrive({ all: true, limit: 2500 })).ids).toEqual(oldestFirst.slice(0, 2500));
  expect((await deadLetters.remove({ reason: 'max_steps' })).ids).toEqual(oldestFirst.slice(2500));
  expect((await fleet.status()).agents).toMatchObject([{ runs: { queued: 2500, failed: 1500 }, deadLetters: 0 }]);
});
