import { subagent } from 'stepherd';
import { callTool, callTools, fail, reply, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { billOf, march, runBacklog, tickets, words } from '../backlogs/rows.ts';
import { never } from '../loop/setup.ts';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';
import { finishRun } from '../support/lua.ts';
import { until } from '../support/processes.ts';
import { childrenOf, family, familyFleet, handOut, isParent, numbered } from './setup.ts';

const calling = (tool) => (request) => (request.step === 1 ? callTool(tool, { for: request.goal }) : say('Found.'));
const statuses = async (fleet, id) => (await childrenOf(fleet, id)).map(({ status }) => status);

test('children run side by side, and however each ends is the result of its call', async () => {
  const ends = {
    answer: say('Found.'),
    fail: fail(400),
    refuse: reply({ content: 'No.', stopReason: 'refusal' }),
    escalate: callTool('escalate', { reason: 'Unsure.', unresolved: 'All of it.' }),
  };
  const meet = spyTool('meet', 'read', () => until(() => meet.execute.mock.calls.length === 4));
  const script = ({ goal, step }) => (step === 1 ? callTool('meet') : ends[goal]);
  const fleet = await familyFleet(family([meet], { child: { escalate: true } }), Object.keys(ends), script);

  const run = await fleet.run('Go', { context: { shop: 'harbour' } });

  const children = await childrenOf(fleet, run.id);
  expect(run).toMatchObject({ status: 'completed', children: 4, toolErrors: 3 });
  expect(await fleet.calls(run.id)).toMatchObject([
    { shown: 'Found.', childId: children[0].id },
    { error: { code: 'child_failed', message: expect.stringContaining('request_rejected') } },
    { error: { code: 'child_refused' } },
    { error: { code: 'child_escalated', message: expect.stringContaining('All of it.') } },
  ]);
  expect(children.map(({ parentId }) => parentId)).toEqual(Array(4).fill(run.id));
  expect(meet.execute.mock.calls[0][1].context).toEqual({ shop: 'harbour' });
  expect(run.costUsd).toBeCloseTo(billOf(fleet), 6);
  expect((await fleet.deadLetters.list()).items).toEqual([]);
});

test('a write after a child waits for it, and a redrive or a restart repeats neither', async () => {
  const order = [];
  const [pay, note] = ['pay', 'note'].map((name) => spyTool(name, 'once', () => order.push(name)));
  const agent = agentWith([...family([pay]).tools, note]);
  const first = callTools(['scout'], ['scout', { goal: 'a' }], ['note']);
  const script = (request) => (isParent(request) ? [first, fail(400)][request.step - 1] : calling('pay')(request));
  const fleet = await fleetOf({ agents: [agent], script });
  const { id } = await fleet.run('Go');

  for (const restart of [false, true]) {
    await fleet.redrive(id, { restart });
    expect(await fleet.wait(id)).toMatchObject({ status: 'failed', reason: 'request_rejected', children: 1 });
  }

  expect(order).toEqual(['pay', 'note']);
  expect(fleet.claude.requests.filter((request) => !request.probe && !isParent(request))).toHaveLength(2);
  expect((await fleet.calls(id)).filter(({ childId }) => childId).map(({ shown }) => shown)).toEqual([
    'Found.',
    'Found.',
  ]);
});

test('cancel reaches the whole tree, and retention then deletes it all', async () => {
  const hang = spyTool('hang', 'read', never);
  const middle = family([hang], { parent: { name: 'middle' } });
  const turns = { Go: callTool('middle', { goal: 'half' }), half: handOut('a', 'b') };
  const agents = [agentWith([subagent(middle, { description: 'Splits.' })])];
  const fleet = await fleetOf({ agents, script: ({ goal }) => turns[goal] ?? callTool('hang') });
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Go' });
  await until(() => hang.execute.mock.calls.length === 2);

  await fleet.cancel(id);

  await expect.poll(async () => (await fleet.list({ status: 'cancelled' })).items).toHaveLength(4);
  await fleet.workers[0].close();
  await fleet.startWorker({ retentionMs: 1, lockMs: 500 });
  const left = async () =>
    (await fleet.store.redis.keys('{stepherd}:*')).filter((key) =>
      /:(runs?|journal|step|children|working|needy):/.test(key),
    );
  await expect.poll(left).toEqual([]);
});

test("each child's approval is announced, shown and decided on the parent", async () => {
  const second = gate();
  const pay = spyTool('pay', 'once', () => 'paid', { needsApproval: true });
  const fleet = await familyFleet(family([pay]), ['a', 'b'], async (request) => {
    if (request.goal === 'b') await second.opened;
    return calling('pay')(request);
  });
  const { id, ...waiting } = await fleet.run('Go');
  const [a] = await childrenOf(fleet, id);
  expect(waiting).toMatchObject({ reason: 'approval', pending: [{ tool: 'pay', input: { for: 'a' }, runId: a.id }] });

  second.open();

  const announced = async () => (await fleet.timeline(id)).events.filter(({ reason }) => reason === 'approval');
  await expect.poll(announced).toHaveLength(2);
  const { pending } = await fleet.get(id);
  const callOf = (goal) => pending.find(({ input }) => input.for === goal).callId;
  expect(await fleet.approve(id, callOf('a'))).toMatchObject({
    reason: 'approval',
    pending: [{ input: { for: 'b' } }],
  });
  await fleet.deny(id, callOf('b'));
  expect((await fleet.wait(id)).status).toBe('completed');
  expect(pay.execute.mock.calls.map(([input]) => input)).toEqual([{ for: 'a' }]);
  await fleet.approve(id, callOf('a'));
  await expect(fleet.approve(id, callOf('b'))).rejects.toMatchObject({ code: 'conflict' });
});

const spendthrift = ({ step }) => (step < 8 ? callTool('look', { step, text: words(400) }) : say('Found.'));

test("children spend from their parent's limit", async () => {
  const agent = family([spyTool('look', 'read')], { parent: { maxUsd: 0.1 } });
  const fleet = await familyFleet(agent, numbered(3), spendthrift);

  const { id } = await fleet.run('Go');

  expect(await childrenOf(fleet, id)).toMatchObject(Array(3).fill({ status: 'failed', reason: 'max_usd' }));
  expect(billOf(fleet)).toBeLessThanOrEqual(0.1);
  expect(billOf(fleet)).toBeGreaterThan(0.05);
});

test("children spend from their backlog's cap, and go on when it is raised", async () => {
  const fleet = await familyFleet(family([spyTool('look', 'read')]), numbered(2), spendthrift);

  expect(await runBacklog(fleet, march(tickets(1), { maxUsd: 0.08 }))).toMatchObject({ reason: 'budget' });
  expect(billOf(fleet)).toBeLessThanOrEqual(0.08);

  await fleet.backlogs.resume('march', { maxUsd: 5 });
  await expect.poll(async () => (await fleet.backlogs.get('march')).rows.completed).toBe(1);
  expect((await fleet.backlogs.get('march')).spentUsd).toBeCloseTo(billOf(fleet), 5);
});

test('sub-agents go five deep and no deeper', async () => {
  let agent = agentWith([], { name: 'level6' });
  for (let level = 5; level >= 0; level -= 1)
    agent = agentWith([subagent(agent, { description: 'Goes down.' })], { name: `level${level}` });
  const script = ({ body, step, results }) =>
    step === 1 ? callTool(body.tools[0].name, { goal: 'Down' }) : say(results[0].text);
  const fleet = await fleetOf({ agents: [agent], script });

  expect(JSON.parse((await fleet.run('Go')).output)).toMatchObject({ code: 'too_many_children' });
  expect((await fleet.list()).items).toHaveLength(6);
});

test('at most 250 children work at once', async () => {
  const fleet = await familyFleet(family(), numbered(251), () => say('Found.'));
  await fleet.pause('scout');
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Go' });

  await expect.poll(() => fleet.get(id)).toMatchObject({ status: 'waiting', reason: 'children', children: 250 });
  expect((await fleet.calls(id)).at(-1).error.code).toBe('too_many_children');
});

test('200 children complete on one worker with a concurrency of 1', async () => {
  const goals = numbered(200);
  const fleet = await familyFleet(family(), goals, ({ goal }) => say(goal), { concurrency: 1 });

  const { id, status } = await fleet.run('Go');

  expect(status).toBe('completed');
  expect(await statuses(fleet, id)).toEqual(Array(200).fill('completed'));
  expect((await fleet.calls(id)).map(({ shown }) => shown)).toEqual(goals);
  expect(fleet.claude.requests.filter(({ probe }) => !probe)).toHaveLength(202);
});

/** A run of `top`, whose child has failed by its time limit after starting a child that sleeps for an hour. */
async function withFailedMiddle() {
  const nap = spyTool('nap', 'read', (_input, ctx) => ctx.sleep(3_600_000));
  const kid = subagent(agentWith([nap], { name: 'kid' }), { description: 'Naps.' });
  const stuck = subagent(agentWith([], { name: 'stuck' }), { description: 'Never starts.', authorize: never });
  const mid = subagent(agentWith([kid, stuck], { name: 'mid', timeoutMs: 4000 }), { description: 'Hands on.' });
  const turns = {
    top: [callTool('mid', { goal: 'mid' }), say('Done.')],
    mid: [callTools(['kid', { goal: 'kid' }], ['stuck', { goal: 'stuck' }])],
    kid: [callTool('nap')],
  };
  const fleet = await fleetOf({ agents: [agentWith([mid])], script: ({ goal }) => turns[goal] });
  return { fleet, tree: await fleet.tree((await fleet.run('top')).id) };
}

test('a child that fails takes its own children with it, and cannot be revived behind its parent', async () => {
  const { fleet, tree } = await withFailedMiddle();
  const [{ run: mid, children }] = tree.children;

  expect(mid).toMatchObject({ status: 'failed', reason: 'timeout' });
  expect(await fleet.wait(children[0].run.id)).toMatchObject({ status: 'cancelled' });
  await expect(fleet.redrive(mid.id)).rejects.toMatchObject({ code: 'conflict' });
  await expect(fleet.send(mid.id, 'Go on.')).rejects.toMatchObject({ code: 'conflict' });
  await expect(fleet.purge(mid.id)).rejects.toMatchObject({ code: 'conflict' });

  await fleet.purge(tree.run.id);
  await expect(fleet.get(children[0].run.id)).rejects.toMatchObject({ code: 'not_found' });
});

test('a cancel ends more children than one script does, and one that is only marked cannot go on', async () => {
  const pay = spyTool('pay', 'once', () => 'paid', { needsApproval: true });
  const goals = numbered(53);
  const fleet = await familyFleet(family([pay], { parent: { maxUsd: 1000 } }), goals, calling('pay'));
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Go' });
  await until(async () => (await fleet.get(id)).pending.length === goals.length);
  await fleet.workers[0].close();

  // As when the client dies after its first script.
  await finishRun(fleet.store, { id, status: 'cancelled', reason: 'cancelled', message: 'Cancelled.' });
  const marked = (await childrenOf(fleet, id)).find(({ status }) => status === 'waiting');
  await fleet.approve(marked.id, marked.pending[0].callId);
  await fleet.startWorker();
  expect(await fleet.wait(marked.id)).toMatchObject({ status: 'cancelled' });

  await fleet.cancel(id);
  expect(await statuses(fleet, id)).toEqual(goals.map(() => 'cancelled'));
  expect(pay.execute).not.toHaveBeenCalled();
});
