import { subagent } from 'stepherd';
import { callTool, callTools, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { deadLetterWebhook, enableWebhooks, leaseWebhooks } from '../../src/store/fleet/webhooks.ts';
import { expireRuns } from '../../src/store/runs/deleting.ts';
import { goalsAsked, march, resultsOf, runBacklog, tickets } from '../backlogs/rows.ts';
import { projectWith } from '../cli/project.ts';
import { apiOf } from '../server/api-setup.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { readKeys } from './keys.mjs';

const MARK = 'MARKER';

async function keysWith(fleet, text = MARK) {
  const entries = Object.entries(await readKeys(fleet.store.redis));
  return entries.filter((entry) => JSON.stringify(entry).includes(text)).map(([key]) => key);
}

/** The mark is in a run's goal, context, calls, results, answer, failure and webhooks. */
async function markedFleet(options = {}) {
  const refund = spyTool('refund', 'keyed', () => MARK, { key: () => MARK });
  const tools = [refund, spyTool('mail', 'once', () => MARK)];
  const script = ({ goal, step }) => {
    if (step < 3) return callTool(tools[step - 1].name, { note: MARK });
    return goal.startsWith('fail') ? fail(400, { message: MARK }) : say(MARK);
  };
  const fleet = await fleetOf({ agents: [agentWith(tools)], script, ...options }, { expectRejections: true });
  await enableWebhooks(fleet.store);
  return { fleet, refund, run: (goal, id) => fleet.run(`${goal} ${MARK}`, { id, context: { user: MARK } }) };
}

test("a purge leaves no key or value that holds anything of a run, and a tool's own key still counts", async () => {
  const { fleet, refund, run } = await markedFleet();
  await run('answer', `${MARK}-1`);
  await deadLetterWebhook(fleet.store, (await leaseWebhooks(fleet.store, 1, 1000)).deliveries[0], 'Nobody answered.');
  await run('fail', `${MARK}-2`);
  expect((await keysWith(fleet)).join()).toMatch(/bull:.*:letter:.*:webhook:.*:write:/);

  for (const id of [`${MARK}-2`, `${MARK}-1`]) await fleet.purge(id);

  expect(await keysWith(fleet)).toEqual([]);
  expect(await fleet.status()).toMatchObject({ deadLetters: 0, agents: [{ runs: { completed: 0, failed: 0 } }] });
  expect(await run('again')).toMatchObject({ status: 'completed' });
  expect(refund.execute).toHaveBeenCalledTimes(1);
});

test('retention removes as much', async () => {
  const { fleet, run } = await markedFleet({ retentionMs: 1000, lockMs: 1500 });
  await run('answer');
  await expect.poll(() => keysWith(fleet)).toEqual([]);
});

test('a live run must be cancelled first, over HTTP as in the CLI', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  const [{ operator }, { cli }] = [await apiOf(fleet), await projectWith({ env: { REDIS_URL: fleet.redisUrl } })];
  const ids = [`${MARK}-1`, `${MARK}-2`];
  for (const id of ids) await fleet.enqueue({ agent: 'helper', id, goal: MARK });

  const refused = await operator(`DELETE /v1/runs/${ids[0]}`);
  expect([refused.status, refused.body.detail]).toEqual([409, expect.stringContaining('cancel it first')]);
  for (const id of ids) await fleet.cancel(id);

  expect((await operator(`DELETE /v1/runs/${ids[0]}`)).status).toBe(204);
  expect((await operator(`DELETE /v1/runs/${ids[0]}`)).status).toBe(404);
  expect(await cli(['purge', ids[1]])).toMatchObject({ status: 0, stdout: `Purged ${ids[1]}.\n` });
  expect(await keysWith(fleet)).toEqual([]);
});

test('a purged row keeps its place and its cost, and its file cannot bring it back', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], script: ({ goal }) => say(goal) });
  const options = march([{ Id: 't0', Body: MARK }, ...tickets(2)]);
  const { sample } = await fleet.backlogs.estimate({ ...options, sample: 3 });
  const before = await fleet.backlogs.get('march');

  await fleet.purge(sample[0].runId);
  expect(await fleet.backlogs.get('march')).toMatchObject({ rows: before.rows, spentUsd: before.spentUsd });
  await fleet.backlogs.estimate({ ...options, sample: 3 });
  const after = await runBacklog(fleet, { ...options, rows: [...options.rows, ...tickets(1, 3)] });

  expect(after).toMatchObject({ status: 'finished', rows: { total: 4, completed: 4 } });
  expect((await resultsOf(fleet))[0]).toEqual({
    ...sample[0],
    cells: {},
    output: null,
    message: 'This row was purged.',
  });
  expect(goalsAsked(fleet).filter((goal) => goal === MARK)).toHaveLength(1);
  expect(await keysWith(fleet)).toEqual([]);
  await fleet.backlogs.remove('march');
  expect(await fleet.store.redis.keys('*purged*')).toEqual([]);
});

test('a prompt goes once no live worker and no kept run uses it', async () => {
  const version = (system) => ({ agents: [agentWith([spyTool('look', 'read')], { system })] });
  const script = [callTool('look'), fail(400)];
  const fleet = await fleetOf(
    { ...version('USED'), script, retentionMs: 50, lockMs: 1000 },
    { expectRejections: true },
  );
  const { id } = await fleet.run('Fail');
  await fleet.workers[0].close();
  await (await fleet.startWorker(version('IDLE'))).close();
  await fleet.startWorker(version('LIVE'));
  const prompts = async () =>
    (await fleet.store.redis.hvals(fleet.store.key('prompts'))).map((json) => JSON.parse(json).system).sort();

  await expect.poll(prompts).toEqual(['LIVE', 'USED']);
  await fleet.purge(id);
  await expect.poll(prompts).toEqual(['LIVE']);
});

test('a large family is deleted a part at a time, and cannot go on once that has begun', async () => {
  const child = agentWith([], { name: 'child' });
  const calls = callTools(...Array.from({ length: 101 }, (_, index) => ['child', { goal: `Part ${index}` }]));
  const fleet = await fleetOf({
    agents: [agentWith([subagent(child, { description: 'Does a part.' })], { maxUsd: 1000 })],
    script: ({ goal, step }) => (goal === 'All' && step === 1 ? calls : say('Done.')),
  });
  const { id } = await fleet.run('All');
  await fleet.workers[0].close();

  expect(await expireRuns(fleet.store, { retentionMs: 0 })).toBe(true);
  expect((await fleet.tree(id)).children).toHaveLength(1);
  await expect(fleet.send(id, 'Go on.')).rejects.toMatchObject({ code: 'not_found' });

  await fleet.purge(id);
  expect((await fleet.list()).items).toEqual([]);
});
