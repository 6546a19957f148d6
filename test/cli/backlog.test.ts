import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { callTool, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { projectOf } from '../docs/examples.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { expectError, MAIN, projectWith } from './project.ts';

const ours = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const csv = (rows) => `id,text\n${Array.from({ length: rows }, (_, row) => `r${row},Ticket ${row}\n`).join('')}`;
const START = ['backlog', 'start', 'May tickets.csv', '--agent', 'helper', '--id-column', 'id', '--goal', '{{text}}'];
const NAME = 'May-tickets';
const asked = (claude) => claude.requests.filter(({ probe }) => !probe).length;

async function onFleet(rows, options) {
  const fleet = await fleetOf({ agents: [agentWith()], script: () => say('Done.'), ...options });
  const env = { REDIS_URL: fleet.redisUrl, STEPHERD_NAMESPACE: fleet.namespace };
  const project = await projectWith({ env, files: { 'May tickets.csv': csv(rows) } });
  return { ...project, fleet, read: (path) => readFileSync(join(project.folder, path), 'utf8') };
}

test("the backlog page's commands and program work, in local mode and on a fleet", async () => {
  const answer = { category: 'billing', urgent: true, summary: 'A refund.' };
  const script = () => say(answer);
  const files = Object.fromEntries(['jobs/classify.ts', 'jobs/tickets.csv'].map((path) => [path, ours(path)]));
  const { folder, launch, claude } = await projectWith({ script, files });
  const commands = /```sh\n(.*?)```/s.exec(ours('docs/backlogs.md'))[1];

  const shell = launch('sh', ['-ec', commands.replaceAll('npx stepherd', `"${process.execPath}" "${MAIN}"`)]);
  const { status, stdout, stderr } = await shell.ended;

  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(
    /"category":"billing".*5 of 12 done.*batch mode costs less.*finished.*batches sent: 1.*12 of 12/s,
  );
  const lines = readFileSync(join(folder, 'classified.csv'), 'utf8').trim().split(/\r?\n/);
  expect(lines).toHaveLength(13);
  expect(lines[1]).toMatch(/^0001,Charged twice,.*completed.*billing,true,A refund\.$/i);
  expect(existsSync(join(folder, 'classified.jsonl'))).toBe(true);
  expect(claude.rejected).toEqual([]);

  const project = await projectOf('docs/backlogs.md', files);
  const fleet = await fleetOf({ agents: [await project.load('jobs/classify.ts')], script });
  expect(await project.run('backlog.ts', fleet)).toContain(`My parcel is late ${JSON.stringify(answer)}`);
});

test('at its cap it exports and says how to go on, and resume finishes the same file', async () => {
  const { cli, fleet, read } = await onFleet(60, { script: () => say('Done. '.repeat(400)) });

  const short = await cli([...START, '--max-usd', '0.5', '--out', 'out.csv']);

  expect(short.status).toBe(3);
  expect(short.stderr).toContain('will not cover every row');
  expect(read('out.csv')).toMatch(/r0,Ticket 0,completed.*r59,Ticket 59,waiting,budget/s);
  for (const { stdout, stderr } of [short, await cli(['backlog', 'status', NAME])])
    expect(`${stdout}${stderr}`.match(/backlog resume .*--max-usd/g)).toHaveLength(1);
  const advice = /To go on under a higher cap: stepherd (.*)/.exec(short.stderr)[1];
  const resumed = await cli([...advice.split(' '), '--json']);
  expect([resumed.status, JSON.parse(resumed.stdout).rows.completed]).toEqual([0, 60]);
  expect(read('out.csv')).toContain('r59,Ticket 59,completed');
  expect((await cli([...START, '--max-usd', '5'])).stderr).toContain('Wrote 60 rows to out.csv');
  expect(asked(fleet.claude)).toBe(60);
});

test('at the daily cap it names that cap and not its own, and status shows it', async () => {
  const { cli, fleet } = await onFleet(3, { workers: 0 });
  await fleet.startWorker({ dailyUsd: 0.0001 });

  const { status, stderr } = await cli([...START, '--max-usd', '5']);

  expect([status, stderr]).toEqual([3, expect.stringContaining('daily cap of $0.0001 is spent')]);
  expect(stderr).not.toContain('--max-usd');
  expect((await cli(['status'])).stdout).toContain('$0.00 spent of the daily cap of $0.0001');
});

test('failing rows pause it, and a redrive completes them', async () => {
  const { cli, fleet, read } = await onFleet(8, { script: () => fail(400) });

  const failing = await cli([...START, '--max-usd', '5', '--out', 'out.csv']);
  expect(failing.status).toBe(3);
  expect(failing.stdout).toMatch(/paused \(failing\).*request_rejected/s);
  expect(failing.stderr).toContain(`stepherd backlog redrive ${NAME}`);
  expect(read('out.csv')).toContain('r0,Ticket 0,failed');

  fleet.claude.script(() => say('Done.'));
  expect((await cli(['backlog', 'redrive', NAME])).status).toBe(0);
  expect(read('out.csv').match(/,completed,/g)).toHaveLength(8);
});

test('rows that need a person end the watching', async () => {
  const agents = [agentWith([spyTool('pay', 'once', () => 'paid', { needsApproval: true })])];
  const { cli } = await onFleet(2, { agents, script: () => callTool('pay') });

  const { status, stdout } = await cli([...START, '--max-usd', '5']);

  expect([status, stdout]).toEqual([3, expect.stringMatching(/waiting \(approval\).*2 waiting/s)]);
});

test("on a fleet Ctrl-C only stops the watching, and run's own worker leaves the backlog alone", async () => {
  const { start, cli, fleet, claude } = await onFleet(3, { workers: 0 });
  const watching = start([...START, '--max-usd', '5']);
  await watching.says(/No worker serves the agent "helper"/);

  expect(await watching.stop('SIGINT')).toMatchObject({ status: 130, stderr: expect.stringContaining('goes on') });
  claude.script(() => say('Hello.'));
  expect((await cli(['run', 'helper', 'Hi', '--worker'])).status).toBe(0);
  expect(await fleet.backlogs.get(NAME)).toMatchObject({ status: 'running', rows: { notStarted: 3 } });
});

test('a backlog is listed, exported part-way but never over its input, paused and removed', async () => {
  const { cli, fleet, read } = await onFleet(3, { workers: 0 });
  await cli([...START, '--max-usd', '5', '--no-wait']);

  const [listed, exported, overwriting] = await Promise.all([
    cli(['backlog', 'list']),
    cli(['backlog', 'export', NAME, 'so-far.csv']),
    cli(['backlog', 'export', NAME, 'May tickets.csv']),
  ]);
  expect(listed.stdout).toMatch(/May-tickets +helper +running +3/);
  expect([exported.status, read('so-far.csv')]).toEqual([2, expect.stringContaining('r2,Ticket 2,queued')]);
  expect([overwriting.status, read('May tickets.csv')]).toEqual([1, csv(3)]);

  expect((await cli(['backlog', 'pause', NAME])).stdout).toContain('Paused');
  expect((await cli(['backlog', 'remove', NAME])).status).toBe(0);
  expect(await fleet.backlogs.list()).toEqual([]);
});

test('a mistake is refused before any row is taken in', async () => {
  const { cli, fleet } = await onFleet(3);
  const mistakes = [
    [['--agent', 'helpr'], {}, /fleet has no agent "helpr": choose from helper/],
    [['--agent', 'helpr', '--worker'], {}, /no agent "helpr"/],
    [['--worker'], { ANTHROPIC_API_KEY: '' }, /ANTHROPIC_API_KEY/],
    [['--goal', '{{Body}}'], {}, /Body/],
    [['--out', 'May tickets.csv'], {}, /May tickets\.csv/],
    [[], { STEPHERD_DAILY_USD: '$5' }, /STEPHERD_DAILY_USD/],
  ];

  for (const [flags, env, cause] of mistakes)
    expectError(await cli([...START, '--max-usd', '5', ...flags], { env }), cause);

  expect(await fleet.backlogs.list()).toEqual([]);
});

test('resume writes to no stored path that is on another machine or outside its folder', async () => {
  const { cli, fleet, folder } = await onFleet(1, { workers: 0 });
  await cli([...START, '--max-usd', '5', '--out', 'out.csv', '--no-wait']);
  const { files } = await fleet.backlogs.get(NAME);

  for (const change of [{ host: 'elsewhere' }, { out: `${folder}/../out.csv` }]) {
    await fleet.backlogs.resume(NAME, { files: { ...files, ...change } });
    expectError(await cli(['backlog', 'resume', NAME]), /say where to write it with --out/);
  }
});
