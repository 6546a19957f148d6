import { once } from 'node:events';
import { createServer } from 'node:net';
import { inspect } from 'node:util';
import { connect } from 'stepherd';
import { expect, onTestFinished, test } from 'vitest';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { restartableRedis } from '../support/processes.ts';

async function expectRefusal(attempt, code, words) {
  const error = await attempt.catch((thrown) => thrown);
  expect(error).toMatchObject({ name: 'StepherdError', code, message: expect.stringMatching(words) });
  expect(error.message).not.toMatch(/\n|\. [A-Z]/);
  expect(inspect(error, { depth: 9 })).not.toContain('hunter2');
}

async function silentServer() {
  const server = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { server, port: server.address().port };
}

test('a worker refuses a Redis that may evict', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  await fleet.store.redis.config('SET', 'maxmemory-policy', 'allkeys-lru');
  await expectRefusal(fleet.startWorker(), 'redis_may_evict', /allkeys-lru.*noeviction/);
});

test('workers and clients refuse a newer storage format', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  await fleet.store.redis.set(fleet.store.key('format'), 99);
  await expectRefusal(fleet.startWorker(), 'format_too_new', /99.*upgrade/);
  await expectRefusal(connect({ redisUrl: fleet.redisUrl, namespace: 'stepherd' }), 'format_too_new', /99/);
});

test('a wrong password, database or address is refused in one sentence, without the password', async () => {
  const { server, port } = await silentServer();
  await once(server.close(), 'close');
  const redis = await restartableRedis(['--port', `${port}`, '--bind', '127.0.0.1', '--requirepass', 'hunter2']);
  const at = (password, path = '') => connect({ redisUrl: `redis://${password}127.0.0.1:${port}${path}` });

  await (await at(':hunter2@')).close();
  await expectRefusal(at(':hunter22@'), 'unavailable', /WRONGPASS/);
  await expectRefusal(at(''), 'unavailable', /NOAUTH/);
  await expectRefusal(at(':hunter2@', '/99'), 'unavailable', /DB index/);
  await expectRefusal(connect({ redisUrl: `:hunter2@127.0.0.1:${port}` }), 'invalid', /redis:\/\//);
  await redis.stop();
  await expectRefusal(at(':hunter2@'), 'unavailable', new RegExp(`127.0.0.1:${port}.*ECONNREFUSED`));
});

test('an address that never answers is refused', async () => {
  const { port } = await silentServer();
  await expectRefusal(connect({ redisUrl: `redis://:hunter2@127.0.0.1:${port}` }), 'unavailable', /no answer/);
});
