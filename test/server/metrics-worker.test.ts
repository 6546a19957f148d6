import { callTool, say } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { startTemporaryRedis } from '../../src/local/index.ts';
import { makeToken } from '../../src/server/index.ts';
import { expectError, projectWith, SHIPPED, toolFile } from '../cli/project.ts';
import { boardFleet, serve } from './setup.ts';

async function listening(worker) {
  const [, url] = await worker.says(/"url":"(http:\/\/127\.0\.0\.1:\d+)"/);
  const get = (path, token) => fetch(url + path, { headers: token ? { authorization: `Bearer ${token}` } : {} });
  const status = async (path, token) => (await get(path, token)).status;
  await expect.poll(() => status('/readyz')).toBe(200);
  return { get, status };
}

test('a worker with a port serves metrics behind the token, and is not ready while it drains', async () => {
  const [fleet, token] = [await boardFleet({ workers: 0 }), makeToken()];
  const untilReleased = `async () => {
    console.log('Writing');
    while (!(await import('node:fs')).existsSync('released')) await new Promise((done) => setTimeout(done, 20));
  }`;
  const { start, write } = await projectWith({
    script: [callTool('look', { q: 'a' }), say('Done.')],
    files: { 'tools/look.ts': toolFile(untilReleased, 'once') },
    env: { REDIS_URL: fleet.redisUrl, STEPHERD_METRICS_TOKEN: token },
  });
  const worker = start(['worker', '--port', '0']);
  const { get, status } = await listening(worker);
  await fleet.enqueue({ agent: 'helper', goal: 'Hello' });
  await worker.says(/Writing/);

  expect(await status('/metrics')).toBe(401);
  expect(await (await get('/metrics', token)).text()).toContain('stepherd_workers 1');
  const ended = worker.stop();
  await expect.poll(() => status('/readyz')).toBe(503);
  expect(await status('/healthz')).toBe(200);
  write('released', '');
  expect((await ended).status).toBe(0);
});

test('without a token a worker serves only its health, and is not ready without Redis', async () => {
  const redis = await startTemporaryRedis({ say: console.error });
  onTestFinished(() => redis.close());
  const { start } = await projectWith({ env: { REDIS_URL: redis.url, PORT: '0' } });
  const { status } = await listening(start(['worker']));

  expect(await status('/metrics')).toBe(404);
  await redis.close();
  await expect.poll(() => status('/readyz')).toBe(503);
  expect(await status('/healthz')).toBe(200);
});

test('a worker whose port is in use says so, and takes no step', async () => {
  const fleet = await boardFleet({ workers: 0 });
  const { port } = new URL((await serve(fleet)).server.url);
  const { cli } = await projectWith({ env: { REDIS_URL: fleet.redisUrl } });

  expectError(await cli(['worker', '--port', port]), /the port is in use/);
});

test.for([
  ['no port', [], {}],
  ['--no-port', ['--no-port'], { PORT: '0' }],
])('a worker with %s loads no express', async ([, flags, env]) => {
  const fleet = await boardFleet({ workers: 0 });
  const files = { 'spy.cjs': "process.on('exit', () => console.log(Object.keys(require.cache).join('\\n')));" };
  const { start } = await projectWith({
    files,
    main: SHIPPED,
    env: { ...env, REDIS_URL: fleet.redisUrl, NODE_OPTIONS: '-r ./spy.cjs' },
  });
  const worker = start(['worker', ...flags]);
  await worker.says(/Using Redis/);

  const { stdout } = await worker.stop();

  expect(stdout).toContain('/ioredis/');
  expect(stdout).not.toMatch(/\/(express|prom-client)\//);
});
