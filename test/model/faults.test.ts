import { callTool, dropConnection, fail, rateLimited, raw, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { play } from '../loop/setup.ts';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';

const heldOf = (fleet) => async () => (await fleet.status()).agents[0].held;
const enqueue = async (fleet, goal) => (await fleet.enqueue({ agent: 'helper', goal })).id;

test('passing faults are retried by the queue, after a delay', async () => {
  const faults = [500, 503, 529, 408, 409].map((status) => fail(status));
  faults.push(dropConnection(), raw({ body: '<html>A proxy</html>' }));
  const fleet = await fleetOf({ agents: [agentWith()], script: ({ goal }) => [faults[Number(goal)], say('Done.')] });

  for (const run of await Promise.all(faults.map((_, index) => fleet.run(String(index))))) {
    expect(run).toMatchObject({ status: 'completed', steps: 1 });
    expect((await fleet.timeline(run.id)).events).toContainEqual(expect.objectContaining({ reason: 'retry' }));
  }
  expect(fleet.claude.requests).toHaveLength(2 * faults.length);
});

test('a model that keeps failing fails the run after `retryMs`, and a redrive resumes it', async () => {
  const { fleet, run } = await play([], () => fail(529), { retryMs: 200 });
  expect(run).toMatchObject({ status: 'failed', reason: 'model_unavailable', message: expect.stringContaining('529') });

  fleet.claude.script([say('Back.')]);
  await fleet.redrive(run.id);
  expect(await fleet.wait(run.id)).toMatchObject({ status: 'completed', output: 'Back.' });
});

test.each([400, 404, 413, 422])("a %i fails the run at once, with the API's message and request id", async (status) => {
  const { run, requests } = await play([], [fail(status, { message: 'Not like that' })]);

  expect(run).toMatchObject({ status: 'failed', reason: 'request_rejected' });
  expect(run.message).toMatch(/Not like that.*req_/);
  expect(requests).toHaveLength(1);
});

test('after a 429 no worker calls that model until the stated time, for any agent, and no attempt is used', async () => {
  const agents = [agentWith(), agentWith([], { name: 'other' })];
  const script = ({ goal }) => (goal === 'first' ? [rateLimited(2), say('Done.')] : say('Done.'));
  const fleet = await fleetOf({ agents, script, workers: 2, retryMs: 1 });
  const first = fleet.run('first');
  await expect.poll(heldOf(fleet)).toContain('429');

  const runs = await Promise.all([first, fleet.run('second'), fleet.run('third', { agent: 'other' })]);

  const [limited, ...later] = fleet.claude.requests;
  expect(runs.map(({ status }) => status)).toEqual(['completed', 'completed', 'completed']);
  expect(later).toHaveLength(3);
  for (const { at } of later) expect(at - limited.at).toBeGreaterThanOrEqual(1990);
});

test('an outage holds the model, and every run ends once it is over', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], script: [say('Done.')] });
  fleet.claude.outage(fail(529));
  const runs = Promise.all(Array.from({ length: 10 }, (_, index) => fleet.run(`Goal ${index}`)));

  await expect.poll(heldOf(fleet)).toContain('Every call fails');
  fleet.claude.outage(undefined);

  expect((await runs).map(({ status }) => status)).toEqual(new Array(10).fill('completed'));
});

test.each([
  ['a bad key', 401, 'invalid x-api-key'],
  ['no data retention', 400, 'Your organization must have data retention enabled.'],
  ['an unknown model', 404, 'model: claude-opus-5-6'],
])('%s holds the agent, says why, and is probed until it is put right', async (_name, status, message) => {
  const fleet = await fleetOf({ agents: [agentWith()], script: [say('Done.')], retryMs: 1 });
  fleet.claude.outage(fail(status, { message }));
  const first = await enqueue(fleet, 'first');
  await expect.poll(heldOf(fleet)).toContain(message);
  const later = await Promise.all([...'abcdef'].map((goal) => enqueue(fleet, goal)));
  await expect.poll(() => fleet.claude.requests.some(({ probe, status }) => probe && status)).toBe(true);

  // A fetch that was under way when the hold began may still bring a step.
  expect(fleet.claude.requests.filter(({ probe }) => !probe).length).toBeLessThan(later.length);
  await expect.poll(() => fleet.get(first)).toMatchObject({ status: 'queued', steps: 0, costUsd: 0 });

  fleet.claude.outage(undefined);
  for (const id of [first, ...later]) expect(await fleet.wait(id)).toMatchObject({ status: 'completed' });
  await expect.poll(heldOf(fleet)).toBeNull();
});

test("a run keeps its prompt and model through a deploy, and moves to the agent's model when its own is retired", async () => {
  const held = gate();
  const old = spyTool('look', 'idempotent', () => held.opened);
  const script = ({ step }) => {
    if (step === 2) fleet.claude.retire('claude-opus-5-5');
    return step < 4 ? callTool('look', { step }) : say('Done.');
  };
  const fleet = await fleetOf({ agents: [agentWith([old], { model: 'claude-opus-5-5' })], script });
  const run = fleet.run('Help me');
  await expect.poll(() => old.execute).toHaveBeenCalled();
  const closed = fleet.workers[0].close();
  held.open();
  await closed;
  const today = spyTool('look', 'idempotent', undefined, { description: 'Reworded.' });
  await fleet.startWorker({ agents: [agentWith([today], { system: 'Reworded.' })] });

  expect(await run).toMatchObject({ status: 'completed', steps: 4 });
  expect(today.execute).toHaveBeenCalledTimes(2);
  const asked = fleet.claude.requests.map(({ body, status }) => `${body.model.slice(-3)} ${status}`);
  expect(asked).toEqual(['5-5 200', '5-5 200', '5-5 404', '5-5 404', '5-6 200', '5-6 200']);
  expect(JSON.stringify(fleet.claude.requests)).not.toContain('Reworded');
  expect(fleet.claude.rejected.splice(0).filter((message) => !message.startsWith('model:'))).toEqual([]);
});
