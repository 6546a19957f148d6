import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { callTool, fail, say, slow } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf, resultsSent } from '../support/fleet.ts';
import { expectError, jobFile, MAIN, projectWith, toolFile } from './project.ts';

const look = callTool('look', { q: 'a' });

test('run shows the steps on standard error and only the answer on standard output', async () => {
  const { cli, claude } = await projectWith({
    script: [look, say('Line one.\nLine two.')],
    files: {
      '.env': 'SHOP=harbour',
      'tools/look.ts': toolFile('(_, { context }) => (console.log("looking"), [process.env.SHOP, context.role])'),
    },
  });
  const run = await cli(['run', 'helper', '--context', '{"role":"support"}'], { input: 'From a pipe\n' });

  expect(run).toMatchObject({ status: 0, stdout: 'Line one.\nLine two.\n' });
  expect(run.stderr).toMatch(/local Redis.*From a pipe.*Step 1.*look {2}{"q":"a"}.*Step 2.*completed/s);
  expect(resultsSent(claude)[0].content).toBe('["harbour","support"]');
});

test('a run that fails exits 2, and says what is unresolved and how to resume', async () => {
  const script = ({ body }) => (body.tool_choice?.type === 'none' ? say('Nothing was found.') : look);
  const run = await (await projectWith({ script })).cli(['run', 'helper', 'Find it', '--id', "it's 1"]);

  expect(run).toMatchObject({ status: 2, stdout: '' });
  expect(run.stderr).toMatch(/failed \(repeated_calls\).*Nothing was found\..*dlq redrive 'it'\\''s 1'/s);
});

test('a run that waits for a person exits 3', async () => {
  const files = { 'tools/look.ts': toolFile('() => { throw new Error("socket hang up"); }', 'once') };
  const run = await (await projectWith({ script: [look], files })).cli(['run', 'helper', 'Send it', '--json']);

  expect(run.status).toBe(3);
  expect(JSON.parse(run.stdout)).toMatchObject({ status: 'waiting', reason: 'outcome_unknown' });
});

test('Ctrl-C keeps the run, and the id that it names picks the run up', async () => {
  const { start, cli, claude } = await projectWith({ script: [look, slow(say('Late.'), 600_000)] });
  const first = start(['run', 'helper', 'Find it']);
  await first.says(/Step 1/);
  const { status, stderr } = await first.stop('SIGINT');
  expect(status).toBe(130);

  claude.script(() => say('Found.'));
  const second = await cli(['wait', /stepherd wait (\S+)/.exec(stderr)[1]]);
  expect(second).toMatchObject({ status: 0, stdout: 'Found.\n', stderr: expect.stringMatching(/Step 1.*Step 2/s) });
});

test('with REDIS_URL, run brings no worker and says what it waits for', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], script: [say('Done.')], workers: 0 });
  const { start } = await projectWith({ env: { REDIS_URL: fleet.redisUrl, ANTHROPIC_API_KEY: '' } });
  const run = start(['run', 'helper', 'Hello']);

  await run.says(/No worker serves the agent "helper"/);
  await fleet.pause();
  await run.says(/"helper" is paused/);
  fleet.claude.outage(fail(401));
  await fleet.startWorker();
  await fleet.resume();
  await run.says(/"helper" is held/);
  await fleet.workers[0].close();
  fleet.claude.outage(undefined);
  await fleet.startWorker();
  expect(await run.ended).toMatchObject({ status: 0, stdout: 'Done.\n' });
});

test('--no-wait prints the id, and --worker then works on that run', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], workers: 0 });
  const { cli } = await projectWith({ script: [say('Done.')], env: { REDIS_URL: fleet.redisUrl } });
  const command = ['run', 'helper', 'Hello', '--id', 'one'];

  expect(await cli([...command, '--no-wait'])).toMatchObject({
    status: 0,
    stdout: 'one\n',
    stderr: expect.stringContaining('No worker'),
  });
  expect(await cli([...command, '--worker'])).toMatchObject({ status: 0, stdout: 'Done.\n' });
});

test.for([
  [['run', 'helper', 'I', 'was', 'charged'], /in quotes.*stepherd run helper 'I was charged'/],
  [['run', 'helpr', 'Hello'], /no agent "helpr".*choose from helper/],
  [['run', 'helper'], /There is no goal/],
  [['run', 'helper', 'Hello', '--context', '{role:1}'], /--context is not JSON/],
  [['run', 'helper', '--goal-json', '{a}'], /goal is not JSON/],
  [['resolve', 'r', 'c', '--happened', '--not-happened'], /either --happened or/],
  [['resolve', 'r', 'c', '--happened', '--dry-run'], /one of two ways/],
  [['run', 'helper', 'Hello', '--timeout', '30'], /a number and a unit/],
  [['worker'], /set REDIS_URL/],
  [['serve'], /set REDIS_URL/],
  [['list'], /no local store/],
  [['dlq', 'redrive'], /--all/],
])('%j is refused in one line, and makes no store', async ([args, pattern]) => {
  const { cli, folder } = await projectWith();
  expectError(await cli(args), pattern);
  expect(existsSync(join(folder, '.stepherd'))).toBe(false);
});

test('a missing key leaves no run behind', async () => {
  const { cli } = await projectWith({ env: { ANTHROPIC_API_KEY: '' } });
  expectError(await cli(['run', 'helper', 'Hello']), /set ANTHROPIC_API_KEY/);
  expect(JSON.parse((await cli(['list', '--json'])).stdout).items).toEqual([]);
});

test("the manual's example runs", async () => {
  const example = /```sh\n(.*?)```/s.exec(readFileSync(new URL('../../docs/cli.md', import.meta.url), 'utf8'))[1];
  const { launch } = await projectWith({ script: [say('bug')], files: { 'jobs/triage.ts': jobFile('triage') } });
  const script = `stepherd() { "$NODE" "$MAIN" "$@"; }\n${example}`;
  const { status, stdout } = await launch('sh', ['-ec', script], { env: { NODE: process.execPath, MAIN } }).ended;

  expect(status).toBe(0);
  expect(stdout).toMatch(/^bug\n.*issue-7 +triage +completed.*Would redrive 0/s);
});
