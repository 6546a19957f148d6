import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { Queue } from 'bullmq';
import { connect } from 'stepherd';
import { expect, test } from 'vitest';
import { Notices } from '../../src/store/redis/notices.ts';
import { gate } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { needProgram } from '../support/programs.ts';
import { startNode, startPair, startTls } from '../support/topologies.ts';
import { boardOf, fleetOn, owned } from './setup.ts';

async function expectRefusal(redisUrl, words) {
  const error = await connect({ redisUrl }).catch((thrown) => thrown);
  expect(error).toMatchObject({ name: 'StepherdError', message: expect.stringMatching(words) });
  expect(error.message).not.toMatch(/\n|\. [A-Z]/);
  expect(inspect(error, { depth: 9 })).not.toContain('hunter2');
}

test.for(['Redis', 'Valkey'])(
  'on %s, the ACL in the manual is enough, and its channels and keys are needed',
  async (server, context) => {
    const program = server === 'Valkey' ? { command: needProgram('valkey', context), env: {} } : undefined;
    const { primary } = await owned(startPair({ password: 'root', program }));
    const manual = readFileSync(new URL('../../docs/redis.md', import.meta.url), 'utf8');
    const rules = /^ACL SETUSER (.*?)\n```/ms.exec(manual)[1].replace('>password', '>hunter2').split(/\s+/);
    const isOld = (await primary.info('redis_version')).startsWith('7.0');
    await primary.admin.call(
      'ACL',
      'SETUSER',
      ...rules,
      ...(isOld ? [] : /add `(.*?)`/.exec(manual.split('ACL SETUSER')[1])[1].split(' ')),
    );
    const url = `redis://stepherd:hunter2@127.0.0.1:${primary.port}/2`;
    const { fleet, enqueueMany, expectPaid, warnings, worker } = await fleetOn(url);

    const goals = await owned(new Queue('{stepherd}-goals', { connection: fleet.store.redis }));
    await goals.add('goal', { agent: 'helper', goal: 'Pay' });
    await fleet.backlogs.start({
      name: 'march',
      agent: 'helper',
      rows: [{ n: 1 }],
      goal: 'Pay {{n}}',
      maxUsd: 50,
      mode: 'live',
    });
    await expectPaid(await enqueueMany(2));
    await fleet.backlogs.wait('march');
    await fleet.backlogs.remove('march');
    await fleet.status();
    expect(await boardOf(fleet)).toContain('helper');
    await worker.close();
    expect(await primary.admin.call('ACL', 'LOG')).toEqual([]);
    expect(warnings()).toEqual([]);

    await primary.admin.call('ACL', 'SETUSER', 'stepherd', 'resetchannels');
    await expectRefusal(url, /NOPERM.*ACL/);
    await primary.admin.call('ACL', 'SETUSER', 'stepherd', 'allchannels', 'resetkeys', '~{stepherd}:*');
    await expectRefusal(url, /NOPERM.*ACL/);
  },
);

test('TLS works with a private CA and a client certificate, and is never unverified', async (context) => {
  const redis = await owned(startTls({ openssl: needProgram('openssl', context), password: 'hunter2' }));
  await expectRefusal(redis.url.replace(/\?.*/, ''), /\?ca=FILE/);
  await expectRefusal(`${redis.url}.missing`, /"ca".*ENOENT/);
  await expectRefusal(redis.url.replace('rediss', 'redis'), /need rediss/);
  await (await connect({ redisUrl: redis.url })).close();

  await redis.admin.config('SET', 'tls-auth-clients', 'yes');
  await expectRefusal(redis.url, /^Cannot use Redis/);
  const { enqueueMany, expectPaid } = await fleetOn(`${redis.url}&cert=${redis.files.cert}&key=${redis.files.key}`);
  await expectPaid(await enqueueMany(2));
});

test('fleets with one namespace in two databases hear each other, and do no harm', async () => {
  const node = await owned(startNode());
  const { opened, open } = gate();
  const signals = [];
  const look = (_input, { signal }) => signals.push(signal) && opened;
  const [one, two] = [await fleetOn(`${node.url}/1`, { look }), await fleetOn(`${node.url}/2`, { look })];
  const heard = [];
  (await owned(new Notices(two.fleet.store))).listen('cancels', (message) => heard.push(message));
  await Promise.all([one.enqueue('same'), two.enqueue('same')]);
  await until(() => signals.length === 2 && heard.length === 1);
  const waiting = two.expectPaid(['same']);

  await one.fleet.cancel('same');
  expect(await one.fleet.wait('same')).toMatchObject({ status: 'cancelled' });
  await until(() => heard.length === 2);
  expect(signals.filter(({ aborted }) => aborted)).toHaveLength(1);
  open('ok');
  await waiting;
  expect(one.paid).toEqual([]);
});

test.for([
  'redis://user:1/hunter2@127.0.0.1:1',
  'redis://user:1?hunter2@127.0.0.1:1',
  'redis://user:1#hunter2@127.0.0.1:1',
  'redis://:hunter2%@127.0.0.1:1',
  'redis://:hunter2@127.0.0.1:1/first',
  'redis://:hunter2@127.0.0.1:1,127.0.0.1:2',
  'redis://:hunter2@127.0.0.1:70000',
  'redis+sentinel://:hunter2@127.0.0.1:1',
])('%s is refused without its password', (url) => expectRefusal(url, /address is not valid/));
