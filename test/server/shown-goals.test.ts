import { Queue } from 'bullmq';
import { expect, onTestFinished, test } from 'vitest';
import { boardFleet, serve } from './setup.ts';

const SECRET = 'harbour';
const PAYLOADS = [
  `{"agent":"helper","goal":"Misspelt","contxt":{"shop":"${SECRET}"}}`,
  `{"agent":{"shop":"${SECRET}"},"goal":{"text":"Nested","context":"${SECRET}"}}`,
  `{"agent":"helper","goal":"Wrong type","context":"${SECRET}"}`,
  `["${SECRET}"]`,
  `{"agent":"helper","ctx":${SECRET}}`,
];

async function goalsQueueOf(fleet) {
  const goals = new Queue(fleet.store.goalsQueue().name, { connection: fleet.store.redis });
  onTestFinished(() => goals.close());
  await goals.pause();
  const add = async (payload, options) => {
    const job = await goals.add('goal', {}, options);
    await fleet.store.redis.hset(goals.toKey(job.id), 'data', payload);
    return job;
  };
  return { goals, add };
}

test('only the known fields of a goal show, while it waits and once it is rejected', async () => {
  const fleet = await boardFleet();
  const { goals, add } = await goalsQueueOf(fleet);
  for (const payload of PAYLOADS) await (await add(payload, { context: SECRET })).log(SECRET);
  const { ask, queue } = await serve(fleet);
  const allOf = async (name) => {
    const { jobs } = await queue(name);
    expect(jobs).toHaveLength(PAYLOADS.length);
    const paths = jobs.flatMap(({ id }) => [id, `${id}/logs`, `${id}/flow`]);
    const details = paths.map(async (path) => (await ask(`/board/api/queues/${name}/${path}`)).text());
    return JSON.stringify(jobs) + (await Promise.all(details));
  };

  const waiting = await allOf('new goals');
  await goals.resume();
  await expect.poll(async () => (await fleet.status()).deadLetters).toBe(PAYLOADS.length);

  for (const shown of [waiting, (await allOf('dead letters')) + (await (await ask('/dead-letters')).text())]) {
    expect(shown).toContain('Misspelt');
    expect(shown).not.toContain(SECRET);
  }
});

test("the board shows a producer's job scheduler without its context, and a big number whole", async () => {
  const fleet = await boardFleet({ workers: 0 });
  const { goals, add } = await goalsQueueOf(fleet);
  const data = { agent: 'helper', goal: 'Report', context: { shop: SECRET } };
  await goals.upsertJobScheduler('nightly', { pattern: '0 3 * * *' }, { data });
  await add('{"agent":"helper","goal":{"order":9007199254740993}}');
  const { ask, queue } = await serve(fleet);

  const schedulers = await (await ask('/board/api/job-schedulers')).text();

  expect(schedulers).toContain('nightly');
  expect(schedulers).not.toContain(SECRET);
  expect((await queue('new goals')).jobs.map((job) => job.data.goal)).toEqual(
    expect.arrayContaining(['Report', { order: '9007199254740993' }]),
  );
});
