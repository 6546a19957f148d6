import { Queue } from 'bullmq';
import { connect } from 'stepherd';
import { expect, onTestFinished, test } from 'vitest';
import { projectWith } from '../cli/project.ts';
import { until } from '../support/processes.ts';
import { startPair } from '../support/topologies.ts';
import { owned } from './setup.ts';

test('a job of the goals queue is kept until its run has reached the replica', async () => {
  const { primary, replica } = await owned(startPair());
  const fleet = await owned(connect({ redisUrl: primary.url }));
  const queue = new Queue(fleet.store.goalsQueue().name, { connection: fleet.store.redis });
  onTestFinished(() => queue.close());
  const { start } = await projectWith({ env: { REDIS_URL: primary.url, STEPHERD_PRODUCER_TOKEN: 'p'.repeat(20) } });
  const serve = start(['serve', '--port', '0']);
  await serve.says(/Serving/);

  replica.signal('SIGSTOP');
  await queue.add('goal', { agent: 'unserved', goal: 'Hello', id: 'a' });
  await serve.says(/no replica that confirms/);
  expect(await fleet.get('a')).toMatchObject({ status: 'queued' });
  expect(await fleet.status()).toMatchObject({ unclaimedGoals: 1 });

  replica.signal('SIGCONT');
  await until(async () => (await fleet.status()).unclaimedGoals === 0);
  expect(await replica.admin.exists('{stepherd}:run:a')).toBe(1);
  expect(await fleet.status()).toMatchObject({ deadLetters: 0 });
});
