import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { announceWorker } from '../../src/store/fleet/workers.ts';
import { adoptGroupLimits, balanceGroups } from '../../src/store/limits/groups.ts';
import { claimStep } from '../../src/store/runs/claim.ts';
import { commitStep } from '../../src/store/runs/commit.ts';
import { expireRuns } from '../../src/store/runs/deleting.ts';
import { dice } from '../support/dice.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { lockJob } from '../support/lua.ts';
import { until } from '../support/processes.ts';
import { DONE, jobsLeft } from './setup.ts';

const add = (fleet, id, group, more = {}) => fleet.enqueue({ agent: 'helper', goal: id, id, group, ...more });
const goalsAsked = ({ claude }) =>
  claude.requests.map(({ body }) => /"(g\d+|single)"/.exec(JSON.stringify(body.messages))[1]);
const ids = (count) => Array.from({ length: count }, (_, index) => `g${index}`);
const payer = (changes) =>
  agentWith([spyTool('pay', 'idempotent', () => 'ok', { needsApproval: () => true })], changes);
const PAYING = [callTool('pay', {}), say('Paid.')];

test('with a limit of 1, goals that were enqueued before any worker run in order', async () => {
  const fleet = await fleetOf({ agents: [agentWith([], { groupConcurrency: 1 })], script: [DONE], workers: 0 });
  for (const id of ids(8)) await add(fleet, id, 'a|b c');
  expect(await jobsLeft(fleet)).toBe(1);

  await Promise.all([fleet.startWorker(), fleet.startWorker()]);

  expect(await fleet.wait('g7')).toMatchObject({ status: 'completed', group: 'a|b c' });
  expect(goalsAsked(fleet)).toEqual(ids(8));
});

test('a waiting run keeps its place until a deploy removes the limit', async () => {
  const fleet = await fleetOf({ agents: [payer({ groupConcurrency: 1 })], script: PAYING, lockMs: 1500 });
  await add(fleet, 'g0', 'a');
  await add(fleet, 'g1', 'a', { delayMs: 1 });
  await add(fleet, 'single', 'b');
  await Promise.all([fleet.wait('g0'), fleet.wait('single')]);
  await until(async () => (await fleet.get('g1')).status === 'queued' && (await jobsLeft(fleet)) === 0);

  await fleet.startWorker({ agents: [payer()] });
  await fleet.workers[0].close();

  expect(await fleet.wait('g1')).toMatchObject({ reason: 'approval' });
});

test("with no limit, a group is fed by a window, and another's goal passes it", async () => {
  const fleet = await fleetOf({ agents: [agentWith()], script: [DONE], concurrency: 1 });
  await fleet.workers[0].close();
  await Promise.all(ids(300).map((id) => add(fleet, id, 'large')));
  await add(fleet, 'single', 'small');
  expect(await jobsLeft(fleet)).toBe(201);

  await fleet.startWorker();
  await fleet.wait('single');

  expect(goalsAsked(fleet).slice(0, 2)).toEqual(['g0', 'single']);
});

// The test is the worker, so that it can claim in any order, and die.
test.for([1, 2, 3])('no run begins past the limit or out of turn, and none is left behind (seed %i)', async (seed) => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  const { store } = fleet;
  const { pick, oneIn } = dice(seed);
  const [lines, begun, groupOf, claims] = [{ a: [], b: [] }, { a: new Set(), b: new Set() }, new Map(), new Map()];
  let [limit, count, starts] = [undefined, 0, 0];

  const deploy = async (groupConcurrency) => {
    limit = groupConcurrency;
    await announceWorker(
      store,
      { id: 'w', agents: [{ name: 'helper', concurrency: 1, groupConcurrency }] },
      600_000,
      [],
    );
    await adoptGroupLimits(store);
    await balanceGroups(store);
  };
  const open = () => [...lines.a, ...lines.b, ...begun.a, ...begun.b];
  const ended = () => [...groupOf.keys()].filter((id) => !open().includes(id));
  const leave = (id) => {
    const group = groupOf.get(id);
    lines[group] = lines[group].filter((other) => other !== id);
    begun[group].delete(id);
    claims.delete(id);
  };
  // Claiming a run that has an owner is what follows a crash.
  const claim = async (runId) => {
    const jobId = await lockJob(store, runId, 't');
    if (!jobId) return;
    const request = { claimId: `c${count++}`, runId, jobId, token: 't', model: 'm' };
    const result = await claimStep(store, { ...request, backlogs: 'all' });
    await store.redis.del(`${store.queue('helper').toKey(jobId)}:lock`);
    const group = groupOf.get(runId);
    if (result.kind !== 'claimed') return (await fleet.get(runId)).status === 'failed' && leave(runId);
    if (!begun[group].has(runId)) {
      expect(begun[group].size + lines[group].indexOf(runId)).toBeLessThan(limit ?? 200);
      starts += 1;
    }
    leave(runId);
    begun[group].add(runId);
    claims.set(runId, result.claim);
  };
  const commit = async (id, next) => {
    await commitStep(store, claims.get(id), next, []);
    claims.delete(id);
    if (next.kind !== 'end') return;
    leave(id);
    if ((await fleet.get(id)).status === 'queued') lines[groupOf.get(id)].push(id); // it had a message
  };
  const on = (choices, act) => () => choices().length > 0 && act(pick(choices()));
  const END = { kind: 'end', status: 'completed', reason: 'end_turn' };
  const FAIL = { kind: 'end', status: 'failed', reason: 'max_steps' };
  const enqueue = async () => {
    const [id, group] = [`g${count++}`, pick(['a', 'b'])];
    groupOf.set(id, group);
    lines[group].push(id);
    await add(fleet, id, group);
  };
  const actions = [
    ...Array(2).fill(enqueue),
    ...Array(8).fill(on(open, claim)),
    ...Array(3).fill(
      on(
        () => [...claims.keys()],
        (id) => commit(id, pick([END, FAIL, { kind: 'wait', reason: 'sleep', forMs: 0 }])),
      ),
    ),
    on(open, (id) => fleet.cancel(id).then(() => leave(id))),
    on(ended, async (id) => {
      await ((await fleet.get(id)).status === 'failed' ? fleet.redrive(id) : fleet.send(id, 'More.'));
      lines[groupOf.get(id)].push(id);
    }),
    () => oneIn(2) && deploy(pick([1, 1, 2, 3, undefined])),
  ];

  await deploy(1);
  for (let turn = 0; turn < 400; turn += 1) await pick(actions)();
  while (open().length > 0) {
    const before = count;
    for (const id of open()) {
      await claim(id);
      if (claims.has(id)) await commit(id, END);
    }
    expect(count, 'some run has a job').toBeGreaterThan(before);
  }
  await expireRuns(store, { retentionMs: 0 });

  expect(starts).toBeGreaterThan(20);
  expect((await store.redis.keys('*')).filter((key) => /:(lines?|fed|begun|resting):/.test(key))).toEqual([]);
});
