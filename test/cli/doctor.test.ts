import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fail } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { checkNode } from '../../src/cli/commands/doctor.ts';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { jobFile, projectWith } from './project.ts';

async function examine({ cli }, env) {
  const { status, stdout } = await cli(['doctor', '--json'], { env });
  const { ok, findings } = JSON.parse(stdout);
  expect(status).toBe(ok ? 0 : 1);
  const notOk = findings.filter(({ level }) => level !== 'ok');
  return { ok, notOk: notOk.map(({ level, check, message }) => `${level} ${check}: ${message}`) };
}

const lines = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

test('a new project passes, at the cost of one token, and gets no local store', async () => {
  const { cli, claude, folder } = await projectWith({ files: { 'jobs/twin.ts': jobFile('twin') } });

  const { status, stdout } = await cli(['doctor']);

  expect(stdout).toMatch(/^ok +model +claude-opus-5-6 \(helper, twin\) answers\.\n\n0 faults, 0 warnings\.$/m);
  expect(status).toBe(0);
  expect(claude.requests.map(({ body }) => body.max_tokens)).toEqual([1]);
  expect(existsSync(join(folder, '.stepherd'))).toBe(false);
});

test('in local mode, only an agent with work to do needs a worker', async () => {
  const project = await projectWith({ files: { 'jobs/idle.ts': jobFile('idle') } });
  await project.cli(['run', 'helper', 'Hi', '--no-wait']);

  expect((await examine(project)).notOk).toEqual(lines(/^warning workers: .*"helper"/));
});

test("a sub-agent's model is tried too", async () => {
  const boss = `
    import { defineAgent, subagent } from 'stepherd';
    const scout = defineAgent({ name: 'scout', model: 'claude-haiku-9-9' });
    export default defineAgent({ name: 'boss', model: 'claude-opus-5-6', tools: [subagent(scout, { description: 'Scouts.' })] });`;

  const found = await examine(await projectWith({ files: { 'jobs/boss.ts': boss } }));

  expect(found).toEqual({ ok: false, notOk: lines(/^skipped redis/, /^fault model: claude-haiku-9-9/) });
});

test('warnings alone do not fail it', async () => {
  const fleet = await fleetOf({ agents: [agentWith()] });
  await fleet.enqueue({ agent: 'nobody', goal: 'Hello' });

  expect(await examine(await projectWith(), { REDIS_URL: fleet.redisUrl })).toEqual({
    ok: true,
    notOk: lines(/^warning persistence: .*appendonly yes/, /^warning workers: .*"nobody".*stepherd worker/),
  });
});

test('every fault is found at once, each with what to do', async () => {
  const { store, redisUrl } = await fleetOf({ agents: [agentWith()], workers: 0 });
  await store.redis.set(store.key('format'), 99);
  await store.redis.config('SET', 'maxmemory-policy', 'volatile-lru', 'maxmemory', '100kb');
  const files = {
    'jobs/a.ts': 'export default 1;',
    'jobs/old.ts': jobFile('old').replace('claude-opus-5-6', 'claude-0'),
  };

  expect(await examine(await projectWith({ files }), { REDIS_URL: redisUrl, PORT: 'x' })).toEqual({
    ok: false,
    notOk: lines(
      /^fault settings: PORT/,
      /^fault eviction: .*"noeviction"/,
      /^warning persistence/,
      /^fault memory: .*raise maxmemory/,
      /^fault format: .*upgrade stepherd/,
      /^fault jobs: jobs\/a.ts exports no agent/,
      /^fault model: claude-0 \(old\) is refused: check its name/,
    ),
  });
});

test('a Redis that is away does not hide a key that is refused', async () => {
  const project = await projectWith();
  project.claude.outage(fail(401));

  const { notOk } = await examine(project, { REDIS_URL: `unix://${project.folder}/none.sock` });

  expect(notOk).toEqual(lines(/^fault redis: .*REDIS_URL/, /^fault key: Check ANTHROPIC_API_KEY/, /^skipped model/));
});

test('only the versions of Node that the package names pass', () => {
  const versions = ['18.20.0', '20.18.3', '20.19.0', '21.7.0', '22.11.0', '22.12.0', '24.0.0'];
  expect(versions.filter((version) => checkNode(version).level === 'ok')).toEqual(['20.19.0', '22.12.0', '24.0.0']);
});
