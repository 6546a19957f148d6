import { Queue } from 'bullmq';
import { connect } from 'stepherd';
import { expect, onTestFinished, test } from 'vitest';
import { boardFleet, serve } from './setup.ts';

test('each job reads as agent, run, step and tools', async () => {
  const fleet = await boardFleet();
  const { queue } = await serve(fleet);

  await fleet.run('Look it up', { id: 'ticket-81' });

  await expect.poll(async () => (await queue('helper')).counts.completed).toBe(2);
  const { jobs } = await queue('helper', { status: 'completed' });
  expect(jobs.sort((a, b) => a.data.step - b.data.step)).toMatchObject([
    { name: 'helper · ticket-81 · step 1 · look_up · continues', data: { agent: 'helper', run: 'ticket-81', step: 1 } },
    { name: 'helper · ticket-81 · step 2 · completed (end_turn)' },
  ]);
});

test('an agent appears with its first goal, and shows when it is paused or has no worker', async () => {
  const fleet = await boardFleet();
  const { queue, queues } = await serve(fleet);
  expect((await queues()).map(({ name }) => name)).toEqual(['new goals', 'dead letters', 'helper']);

  await fleet.enqueue({ agent: 'triage', goal: 'Label it' });
  await fleet.pause('helper');

  expect(await queue('triage')).toMatchObject({ isPaused: false, description: 'No worker serves this agent.' });
  expect(await queue('helper')).toMatchObject({ isPaused: true, description: '1 worker.' });
  await fleet.resume();
  expect(await queue('helper')).toMatchObject({ isPaused: false });
});

test('dead letters are a queue, newest first and paged, which a removed one leaves at once', async () => {
  const fleet = await boardFleet();
  const { queue } = await serve(fleet);
  for (const id of ['a', 'b', 'c']) await fleet.run('fail', { id });
  const page = (page) => queue('dead letters', { status: 'failed', jobsPerPage: 2, page });
  const { reason, message } = await fleet.get('a');

  expect(await page(1)).toMatchObject({ counts: { failed: 3 }, jobs: [{ id: 'run.c' }, { id: 'run.b' }] });
  expect((await page(2)).jobs).toMatchObject([{ data: { agent: 'helper', run: 'a', reason, message } }]);

  await fleet.deadLetters.remove({ ids: ['c'] });
  expect(await page(1)).toMatchObject({ counts: { failed: 2 }, jobs: [{ id: 'run.b' }, { id: 'run.a' }] });
});

test.for(['metrics', 'a/b~7E%2F ü?'])('the dead letter of the run %j opens by itself', async (id) => {
  const fleet = await boardFleet();
  const { ask, queue } = await serve(fleet);
  await fleet.run('fail', { id });

  const [listed] = (await queue('dead letters')).jobs;

  const opened = await (await ask(`/board/api/queues/dead letters/${listed.id}`)).json();
  expect(opened).toMatchObject({ status: 'failed', job: { data: { run: id } } });
});

test("the board writes nothing to Redis, and never shows a run's context", async () => {
  const fleet = await boardFleet();
  const context = { shop: 'harbour' };
  await fleet.run('fail', { context });
  await fleet.workers[0].close();
  await fleet.enqueue({ agent: 'helper', goal: 'Look it up', context });
  await fleet.pause('no-queue-yet');
  const client = await connect({ redisUrl: fleet.redisUrl });
  onTestFinished(() => client.close());
  const writes = async () => (await fleet.store.redis.info('persistence')).match(/rdb_changes_since_last_save:\d+/)[0];
  const before = await writes();

  const { ask, queue, queues } = await serve(client);
  for (const { name } of await queues()) {
    const { jobs, readOnlyMode } = await queue(name);
    expect(readOnlyMode).toBe(true);
    const ofJobs = jobs.flatMap(({ id }) => ['', '/logs', '/flow'].map((part) => encodeURIComponent(id) + part));
    for (const path of [...ofJobs, 'metrics', 'rate-limit', 'default-job-options']) {
      const response = await ask(`/board/api/queues/${name}/${path}`);
      expect(response.status, `${name}/${path}`).toBe(200);
      expect(await response.text()).not.toContain('harbour');
    }
    for (const path of ['pause', 'empty', 'obliterate', 'retry/failed']) {
      expect((await ask(`/board/api/queues/${name}/${path}`, { method: 'PUT' })).status).toBe(405);
    }
  }

  expect(await writes()).toBe(before);
});

test("a step and a dead letter link to their run's page", async () => {
  const fleet = await boardFleet();
  const { ask, queue } = await serve(fleet);
  await fleet.run('fail', { id: 'a/b?' });

  for (const name of ['helper', 'dead letters']) {
    await expect.poll(async () => (await queue(name)).jobs[0]?.externalUrl.href).toBe('/runs/a%2Fb%3F');
  }
  expect((await ask('/runs/a%2Fb%3F')).status).toBe(200);
});

test('the goals queue shows no context, even of a job whose data is not JSON', async () => {
  const fleet = await boardFleet({ workers: 0 });
  const goals = new Queue(fleet.store.goalsQueue().name, { connection: fleet.store.redis });
  onTestFinished(() => goals.close());
  await goals.pause();
  await goals.add('goal', { agent: 'helper', id: 'ticket-81', goal: 'Look it up', context: { shop: 'harbour' } });
  const broken = await goals.add('goal', {});
  await fleet.store.redis.hset(goals.toKey(broken.id), 'data', '{"context":{"shop":"harbour"');
  const { ask, queue } = await serve(fleet);

  const { jobs } = await queue('new goals');

  expect(jobs.map(({ data }) => data)).toEqual(
    expect.arrayContaining([
      { agent: 'helper', id: 'ticket-81', goal: 'Look it up' },
      { problem: expect.stringContaining('not a JSON object') },
    ]),
  );
  for (const path of jobs.flatMap(({ id }) => [id, `${id}/flow`, `${id}/logs`])) {
    const response = await ask(`/board/api/queues/new goals/${path}`);
    expect(response.status, path).toBe(200);
    expect(await response.text()).not.toContain('harbour');
  }
});
