import { cpSync, existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { validate } from 'dockerfile-utils';
import { callTool, say, startFakeClaude } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { needProgram } from '../support/programs.ts';
import { scratchFolder } from '../support/scratch.ts';
import { buildImage, sh } from './image.ts';
import { composeConfig, startServices } from './services.ts';

const TOKEN = 'operator-token-of-the-test';
const SECRETS = `REDIS_PASSWORD=0a1b2c\nSTEPHERD_OPERATOR_TOKEN=${TOKEN}\n`;
const BUILD_MS = 300_000;
const ours = (env) => scratchFolder({ 'docker-compose.yml': readFileSync('docker-compose.yml'), '.env': env });

async function complete({ url }, agent) {
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
  await fetch(`${url}/v1/runs`, { method: 'POST', headers, body: JSON.stringify({ id: 'one', agent, goal: 'Hello' }) });
  return (await fetch(`${url}/v1/runs/one?wait=30`, { headers })).json();
}

async function claudeSaying(...script) {
  const claude = await startFakeClaude({ script });
  onTestFinished(() => claude.close());
  return `ANTHROPIC_API_KEY=scripted\nANTHROPIC_BASE_URL=${claude.url}\n`;
}

test.each(['deploy/Dockerfile', 'templates/Dockerfile'])('%s passes the linter', (file) => {
  expect(validate(readFileSync(file, 'utf8'))).toEqual([]);
});

test('compose refuses to start without a password, and keeps Redis durable and private', async (context) => {
  const compose = needProgram('compose', context);
  await expect(composeConfig(compose, ours(`STEPHERD_OPERATOR_TOKEN=${TOKEN}`))).rejects.toThrow(/REDIS_PASSWORD/);

  const { redis, server, worker, ...rest } = (await composeConfig(compose, ours(SECRETS))).services;
  expect(redis.command.join(' ')).toMatch(/--appendonly yes --appendfsync always .*noeviction --requirepass 0a1b2c/);
  expect(redis.volumes).toMatchObject([{ type: 'volume', target: '/data' }]);
  expect([redis.ports, worker.ports, rest]).toEqual([undefined, undefined, {}]);
  expect(server.ports).toMatchObject([{ host_ip: '127.0.0.1' }]);
});

test('the scripted fleet shares no network, volume or key with the real one, whatever .env says', async (context) => {
  const cwd = ours(`${SECRETS}REDIS_URL=redis://real\nANTHROPIC_API_KEY=real\nANTHROPIC_BASE_URL=http://real`);
  const { services } = await composeConfig(needProgram('compose', context), cwd, ['--profile', 'scripted']);

  expect(Object.values(services).map(({ networks }) => Object.keys(networks))).toEqual(Array(4).fill(['scripted']));
  expect(services['scripted-redis'].volumes).toMatchObject([{ source: 'scripted-redis' }]);
  expect(JSON.stringify(Object.values(services).map(({ environment }) => environment))).not.toContain('real');
});

test('the image completes a goal in both profiles, and stops cleanly', { timeout: BUILD_MS }, async (context) => {
  const compose = needProgram('compose', context);
  const verdict = { label: 'bug', priority: 'low', summary: 'Hello.', files: [], duplicateOf: null, questions: [] };
  const live = (await composeConfig(compose, ours(SECRETS + (await claudeSaying(say(verdict)))))).services;
  const scripted = (await composeConfig(compose, ours(SECRETS), ['--profile', 'scripted'])).services;
  const image = await buildImage({ ...live.worker.build, context: resolve('.') });
  expect([image.user, existsSync(join(image.cwd, 'node_modules/vitest'))]).toEqual(['1000:1000', false]);

  const { worker, server, redis, ...others } = await startServices({ ...live, ...scripted }, image);
  expect(await complete(server, 'triage')).toMatchObject({ status: 'completed', output: verdict });
  expect(await complete(others['scripted-server'], 'triage')).toMatchObject({
    status: 'completed',
    steps: 2,
    toolErrors: 0,
    output: { summary: expect.stringContaining('scripted') },
  });

  expect(await worker.stop('SIGTERM')).toBe(0);
  await redis.stop('SIGTERM');
  expect(await server.health()).toMatch(/^unhealthy/);
});

test("a new project's image works, though its Stepherd came from a tarball that the build cannot see", {
  timeout: BUILD_MS,
}, async (context) => {
  const compose = needProgram('compose', context);
  const { scripts: _, ...manifest } = JSON.parse(readFileSync('package.json', 'utf8'));
  const source = scratchFolder({ 'package.json': JSON.stringify(manifest) });
  for (const path of ['dist', 'templates', '.dockerignore']) cpSync(path, join(source, path), { recursive: true });
  const project = scratchFolder({ 'package.json': '{ "type": "module" }' });
  await sh(source, 'npm pack');
  const tarball = `${source}/stepherd-${manifest.version}.tgz`;
  await sh(project, `npm install --package-lock-only --no-audit "${tarball}"`);
  await sh(project, `node "${resolve('dist/cli/main.js')}" init && mkdir node_modules`);
  rmSync(tarball);
  symlinkSync(source, join(project, 'node_modules/stepherd'));
  const claude = await claudeSaying(callTool('get_order', { orderId: 'A-17' }), say('Thursday.'));
  writeFileSync(join(project, '.env'), SECRETS + claude);

  const { services } = await composeConfig(compose, project);
  const image = await buildImage(services.worker.build);
  rmSync(source, { recursive: true });
  expect(existsSync(join(image.cwd, '.env'))).toBe(false);

  const { server } = await startServices(services, image);
  expect(await complete(server, 'support')).toMatchObject({
    status: 'completed',
    toolErrors: 0,
    output: 'Thursday.',
  });
});
