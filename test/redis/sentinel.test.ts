import { connect } from 'stepherd';
import { expect, test } from 'vitest';
import { until } from '../support/processes.ts';
import { needProgram } from '../support/programs.ts';
import { startNode, startSentinels, startTls } from '../support/topologies.ts';
import { fleetOn, onceBack, owned } from './setup.ts';

test('a fail-over under load loses no run and repeats no payment', async () => {
  const redis = await owned(startSentinels({ password: 'hunter2/@' }));
  await expect(connect({ redisUrl: redis.url.replace('/main', '/other') })).rejects.toThrow(
    /^Cannot use Redis at redis\+sentinel:\/\/127[^@]*no sentinel names a primary/,
  );
  const { enqueue, enqueueMany, paid, expectPaid } = await fleetOn(`${redis.url}/3`, { concurrency: 8 });
  const ids = await enqueueMany(100);
  await until(() => paid.length >= 10);

  const rejoin = await redis.failOver();
  expect(paid.length).toBeLessThan(100);
  await rejoin();
  ids.push(await onceBack(() => enqueue('after')));

  await expectPaid(ids);
  expect(await (await redis.primary()).info('db3')).toMatch(/keys=/);
});

test('the sentinel and its primary are both reached over TLS, and never unverified', async (context) => {
  const primary = await owned(startTls({ openssl: needProgram('openssl', context) }));
  const config = (port) => [...primary.tlsOn(port), `sentinel monitor main 127.0.0.1 ${primary.port} 1`];
  const sentinel = await owned(startNode({ config, args: ['--sentinel'] }));
  const url = `rediss+sentinel://127.0.0.1:${sentinel.port}/main`;
  await expect(connect({ redisUrl: url })).rejects.toThrow(/\?ca=FILE/);

  const { enqueueMany, expectPaid } = await fleetOn(`${url}?ca=${primary.files.ca}`, { confirmIntents: false });
  await expectPaid(await enqueueMany(2));
});
