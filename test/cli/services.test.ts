import { callTool, say, slow } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { expectError, jobFile, projectWith, toolFile } from './project.ts';

async function deployment(options = {}) {
  const fleet = await fleetOf({ agents: [agentWith()], script: [say('Taken over.')], workers: 0 });
  return { fleet, ...(await projectWith({ ...options, env: { REDIS_URL: fleet.redisUrl, PORT: '0' } })) };
}

test('at SIGTERM a worker hands back its step and exits 0, though a tool holds a timer', async () => {
  const files = { 'tools/look.ts': `${toolFile()} setInterval(() => {}, 1000);`, '.env': 'STEPHERD_GRACE_MS=0' };
  const { fleet, start, claude } = await deployment({ script: [slow(say('Late.'), 600_000)], files });
  const worker = start(['worker', '--concurrency', '3']);
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Hello' });
  await expect.poll(() => claude.requests.length).toBe(1);
  expect((await fleet.status()).workers).toMatchObject([{ agents: [{ name: 'helper', concurrency: 3 }] }]);

  const { status, stderr } = await worker.stop();
  expect(status).toBe(0);
  expect(JSON.parse(stderr.trim().split('\n').at(-1)).msg).toBe('Worker stopped');
  await fleet.startWorker();
  expect((await fleet.wait(id)).output).toBe('Taken over.');
});

test('dev reloads on a change, and keeps its worker through a broken edit', async () => {
  const { fleet, start, write } = await deployment({ script: [callTool('look', { q: 'a' }), say('Done.')] });
  const resultOf = async (agent) => (await fleet.calls((await fleet.run('Hello', { agent })).id))[0].result;
  const dev = start(['dev']);
  await dev.says(/The pages are at/);

  write('tools/look.ts', 'const = 1;');
  await dev.says(/tools\/look\.ts:1: Syntax error.*the worker from before goes on/s);
  expect(await resultOf('helper')).toEqual({ q: 'a', found: 3 });

  write('jobs/second.ts', jobFile('second'));
  write('tools/look.ts', toolFile('() => "edited"'));
  expect(await resultOf('second')).toBe('edited');
  await dev.says(/Reloaded\./);
  await dev.says(/Worker stopped/);
  expect(await resultOf('helper')).toBe('edited');

  write('.env', 'STEPHERD_CONCURRENCY=5');
  await expect.poll(async () => (await fleet.status()).workers.map(({ agents }) => agents[0].concurrency)).toEqual([5]);

  expect((await dev.stop()).status).toBe(0);
  expect((await fleet.status()).workers).toEqual([]);
});

test('dev needs no Redis, no token and no more than its link', async () => {
  const { start, cli } = await projectWith({ script: [say('Done.')] });
  const dev = start(['dev', '--port', '0']);
  const [, link] = await dev.says(/The pages are at (\S+)\n/);

  expect((await fetch(link, { redirect: 'manual' })).headers.get('set-cookie')).toMatch(/HttpOnly/);
  await cli(['run', 'helper', 'Hello', '--no-wait']);
  await dev.says(/"status":"completed"/);
  expect((await dev.stop('SIGINT')).status).toBe(0);
});

test('dev does not start on a broken job file, and its worker does not outlive it', async () => {
  const { fleet, start, cli, write } = await deployment({ files: { 'jobs/helper.ts': 'export default {;' } });
  expectError(await cli(['dev']), /jobs\/helper\.ts:1/);

  write('jobs/helper.ts', jobFile());
  const dev = start(['dev']);
  await dev.says(/The pages are at/);
  await dev.stop('SIGKILL');
  expect((await fleet.status()).workers).toEqual([]);
});

test('serve needs a token, asks for it and never prints it', async () => {
  const { start, cli } = await deployment();
  expectError(await cli(['serve']), /STEPHERD_OPERATOR_TOKEN.*openssl rand/);
  expectError(await cli(['serve'], { env: { STEPHERD_OPERATOR_TOKEN: 'short' } }), /STEPHERD_OPERATOR_TOKEN.*16 char/);

  const token = 'a-token-for-this-test';
  const serve = start(['serve'], { env: { STEPHERD_OPERATOR_TOKEN: token } });
  const [url] = await serve.says(/http:\/\/127\.0\.0\.1:\d+(?= )/);
  expect((await fetch(url, { redirect: 'manual' })).ok).toBe(false);
  expect((await fetch(url, { headers: { authorization: `Bearer ${token}` } })).ok).toBe(true);

  const { status, stdout, stderr } = await serve.stop();
  expect(status).toBe(0);
  expect(stdout + stderr).not.toContain(token);
});

test('fake plays a script file, and says that it is scripted', async () => {
  const { start, cli } = await projectWith({ files: { 'script.json': JSON.stringify([say('From the file.')]) } });
  const fake = start(['fake', 'script.json']);
  const [url] = await fake.says(/^http:\S+(?=\n)/);

  expect((await cli(['run', 'helper', 'Hello'], { env: { ANTHROPIC_BASE_URL: url } })).stdout).toBe('From the file.\n');
  expect(await fake.stop()).toMatchObject({ status: 0, stderr: expect.stringContaining('scripted') });
  expectError(await cli(['fake', 'gone.json']), /gone\.json cannot be read/);
});
