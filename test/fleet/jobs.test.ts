import { callTool, fail } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { readKeys } from '../storage/keys.mjs';
import { agentWith, fleetOf, gate, resultsSent, spyTool } from '../support/fleet.ts';
import { testScript } from '../support/lua.ts';
import { until } from '../support/processes.ts';
import { DONE, enqueue, jobsLeft } from './setup.ts';

const LOOK_UP = [callTool('lookup', {}), DONE];
const goalsAsked = (fleet) => fleet.claude.requests.map(({ body }) => body.messages[0].content[0].text);

test.each(['unconfirmed', 'confirmed'])('the sweeper restores a job that went while %s', async (set) => {
  const agents = [agentWith([], { name: 'other' })];
  const fleet = await fleetOf({ agents, script: [DONE], lockMs: 600, workers: set === 'confirmed' ? 1 : 0 });
  await enqueue(fleet, 'a');
  await until(() => fleet.store.redis.zscore(fleet.store.key(set), 'a'));
  await fleet.store.queue('helper').drain();
  await fleet.startWorker({ agents: [agentWith()] });

  expect(await fleet.wait('a')).toMatchObject({ status: 'completed' });
});

test.each([
  [0, 0],
  [1, 0],
  [3, 0],
  [1, 60_000],
])('a job of priority %i and delay %i is stored as BullMQ would store it', async (priority, delay) => {
  const { store } = await fleetOf({ agents: [agentWith()], workers: 0 });
  const run = 'a/"é"';
  const addStep = testScript(
    'add-step',
    "require('bullmq/queues').add(args.agent, args.job, { run = args.id, step = args.steps + 1 }, args.priority, args.due)",
    {
      args: { id: 'text', agent: 'text', job: 'text', priority: 'number', due: 'number', steps: 'number' },
    },
  );
  const timestamp = Date.now();
  for (const jobId of ['first', 'second', 'first']) {
    await addStep(store, { id: run, agent: 'ours', job: jobId, priority, due: delay && timestamp + delay, steps: 4 });
    await store.queue('theirs').add('step', { run, step: 5 }, { jobId, priority, delay, timestamp });
  }

  async function stored(agent) {
    const keys = Object.entries(await readKeys(store.redis, store.queue(agent).toKey('*')));
    const named = keys.map(([key, { hash, ...other }]) => [
      key.split(':').at(-1),
      hash?.data
        ? { ...hash, data: JSON.parse(hash.data), opts: 'any', timestamp: hash.timestamp.length, delay: hash.delay > 0 }
        : other,
    ]);
    // Nothing reads the events, the jobs have ids of their own, and the settings are written by whoever opens the queue.
    return Object.fromEntries(named.filter(([name]) => !['events', 'id', 'meta'].includes(name)));
  }
  expect(await stored('ours')).toEqual(await stored('theirs'));
  expect(await store.queue('ours').getJobs()).toHaveLength(2);
});

test('doubled jobs, and jobs of no run, change nothing', async () => {
  const double = (run) => fleet.store.queue('helper').add('step', { run, step: 1 });
  const pay = spyTool('pay', 'once', async () => (await Promise.all(['a', 'a', 'gone'].map(double))).length);
  const script = [callTool('pay', { n: 1 }), callTool('pay', { n: 2 }), DONE];
  const fleet = await fleetOf({ agents: [agentWith([pay])], script, workers: 2 });

  expect(await fleet.run('Pay', { id: 'a' })).toMatchObject({ status: 'completed', steps: 3 });
  await double('a');
  await expect.poll(() => jobsLeft(fleet)).toBe(0);
  expect(pay.execute).toHaveBeenCalledTimes(2);
  expect(fleet.claude.requests).toHaveLength(3);
});

test('started runs go before new goals, and new goals before a bulk redrive', async () => {
  const fleet = await fleetOf({ agents: [agentWith([spyTool('lookup', 'read')])], script: () => fail(400) });
  for (const id of ['x', 'y']) await fleet.run(id, { id });
  await fleet.workers[0].close();
  fleet.claude.script(LOOK_UP);
  await fleet.deadLetters.redrive({ all: true });
  for (const id of ['a', 'b']) await enqueue(fleet, id);
  await fleet.startWorker({ concurrency: 1 });
  await fleet.wait('y');

  expect(goalsAsked(fleet).slice(2).join('')).toBe('aabbxxyy');
});

test('pause holds one agent between steps, and the others go on', async () => {
  const lookup = spyTool('lookup', 'read', (_input, { runId }) => (runId === 'a' ? fleet.pause('helper') : 'ok'));
  const agents = [agentWith([lookup]), agentWith([lookup], { name: 'other' })];
  const fleet = await fleetOf({ agents, script: LOOK_UP });
  await enqueue(fleet, 'a');
  await until(
    async () => (await fleet.store.queue('helper').getRateLimitTtl(1)) > 0 && (await fleet.calls('a'))[0]?.shown,
  );

  expect(await fleet.run('b', { agent: 'other' })).toMatchObject({ status: 'completed' });
  expect(goalsAsked(fleet)).toEqual(['a', 'b', 'b']);
  await fleet.resume('helper');
  expect(await fleet.wait('a')).toMatchObject({ status: 'completed', steps: 2 });
});

test('all agents can be paused, one resumed, and then the rest', async () => {
  const fleet = await fleetOf({ agents: [agentWith(), agentWith([], { name: 'other' })], script: [DONE] });
  await fleet.pause();
  await Promise.all([enqueue(fleet, 'a'), enqueue(fleet, 'b', 'other')]);
  await fleet.resume('other');
  await fleet.wait('b');

  expect((await fleet.status()).agents).toMatchObject([{ paused: true, runs: { queued: 1 } }, { paused: false }]);
  await fleet.resume();
  expect(await fleet.wait('a')).toMatchObject({ status: 'completed' });
});

/** Takes the run `a` through its first step, and then stops its worker. */
async function beforeDeploy(tools, script) {
  const { opened, open } = gate();
  const first = spyTool('first', 'read', () => opened);
  const fleet = await fleetOf({ agents: [agentWith([first, ...tools])], script: [callTool('first', {}), ...script] });
  await enqueue(fleet, 'a');
  await until(() => first.execute.mock.calls.length);
  await Promise.all([fleet.workers[0].close(), open('ok')]);
  return fleet;
}

test("across a deploy a run keeps its prompt and model, but runs today's code", async () => {
  const fleet = await beforeDeploy([spyTool('lookup', 'read', () => 'old')], LOOK_UP);
  const lookup = spyTool('lookup', 'read', () => 'new', { description: 'Reworded.' });
  await fleet.startWorker({ agents: [agentWith([lookup], { system: 'Be brief.', model: 'claude-haiku-4-5' })] });

  expect(await fleet.wait('a')).toMatchObject({ status: 'completed' });
  const prompts = () =>
    fleet.claude.requests.map(({ body: { model, system, tools } }) => JSON.stringify([model, system, tools]));
  expect(new Set(prompts()).size).toBe(1);
  expect((await fleet.calls('a'))[1].result).toBe('new');
  fleet.claude.script([DONE]);
  await fleet.run('b');
  expect(prompts().at(-1)).toMatch(/haiku.*Be brief.*Reworded/);
});

test('a removed tool is left to a live worker that has it, and is unknown once none does', async () => {
  const lookup = spyTool('lookup', 'read');
  const fleet = await beforeDeploy([lookup], LOOK_UP);
  const { opened, open } = gate();
  const block = spyTool('block', 'read', () => opened);
  fleet.claude.script(({ goal, step }) => (goal === 'a' ? LOOK_UP[step - 2] : [callTool('block', {}), DONE]));

  // The old worker's one slot is taken, so it is alive but cannot have the step.
  await enqueue(fleet, 'busy');
  const queue = fleet.store.queue('helper');
  await (await queue.getWaiting())[0].changePriority({ priority: 9 });
  const old = await fleet.startWorker({ agents: [agentWith([lookup, block])], concurrency: 1 });
  await until(() => block.execute.mock.calls.length);
  await fleet.startWorker({ agents: [agentWith()] });
  await expect.poll(() => fleet.get('a')).toMatchObject({ status: 'waiting', reason: 'tool_elsewhere' });
  await Promise.all([old.close(), open('ok')]);

  expect(await fleet.wait('a')).toMatchObject({ status: 'completed' });
  expect((await fleet.calls('a'))[1].error.code).toBe('unknown_tool');
  expect(lookup.execute).not.toHaveBeenCalled();
});

test("retention leaves nothing of a run but its tools' own keys, and spares dead letters", async () => {
  const pay = spyTool('pay', 'keyed', () => 'private result', { key: () => 'ch_1' });
  const mail = spyTool('mail', 'once');
  const calls = [callTool('pay', { note: 'private input' }), callTool('mail', {}), DONE];
  const script = ({ goal }) => (goal === 'dead' ? fail(400) : calls);
  const fleet = await fleetOf({ agents: [agentWith([pay, mail])], script, lockMs: 600, retentionMs: 1 });
  const { redis, key } = fleet.store;
  const gone = (id) =>
    until(() =>
      fleet.get(id).then(
        () => false,
        ({ code }) => code === 'not_found',
      ),
    );
  await fleet.run('dead', { id: 'dead' });
  await enqueue(fleet, 'a').then(() => gone('a'));
  expect(await fleet.get('dead')).toMatchObject({ status: 'failed' });
  await fleet.deadLetters.remove({ all: true }).then(() => gone('dead'));

  const shared =
    /}:(clock|format|probe|prompts|prompts-served|group-windows|workers|meters|(lease|activity|operation|cap:day):.*)$/;
  const left = (await redis.keys(key('*'))).filter((name) => !shared.test(name));
  expect(left).toEqual([expect.stringContaining(':write:')]);
  expect(JSON.stringify(await redis.hgetall(left[0]))).not.toContain('private');
  expect(Math.round((await redis.ttl(left[0])) / 86_400)).toBe(90);

  await enqueue(fleet, 'b').then(() => gone('b'));
  expect(pay.execute).toHaveBeenCalledOnce();
  expect(JSON.stringify(resultsSent(fleet.claude)[0])).toContain('already done');
});
