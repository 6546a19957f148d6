import { join } from 'node:path';
import fc from 'fast-check';
import { callTool, fail, say } from 'stepherd/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { dependencies } from '../../package.json';
import { makeLogger } from '../../src/cli/log.ts';
import { formatTable } from '../../src/cli/print/table.ts';
import { clean } from '../../src/cli/print/text.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { expectError, projectWith, SHIPPED } from './project.ts';

const HOSTILE = 'a\x1b[2J\x1b]0;title\x07\r\x9b\u202eb';
const OBEYED = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/u;

async function fleetAndCli(script, tools = []) {
  const fleet = await fleetOf({ agents: [agentWith(tools)], script });
  const project = await projectWith({ env: { REDIS_URL: fleet.redisUrl } });
  const stdout = async (...args) => {
    const result = await project.cli(args);
    expect(result).toMatchObject({ status: 0 });
    expect(result.stdout + result.stderr).not.toMatch(OBEYED);
    return result.stdout;
  };
  return { ...project, fleet, stdout, json: async (...args) => JSON.parse(await stdout(...args, '--json')) };
}

test('show prints each call whole, with what the model saw, and text stays text', async () => {
  const look = spyTool('look', 'read', () => ({ id: 7, note: 'n'.repeat(300) }), { toModel: ({ id }) => ({ id }) });
  const { fleet, stdout, json, cli } = await fleetAndCli([callTool('look', { q: HOSTILE }), say(HOSTILE)], [look]);
  const id = `id${HOSTILE}`;
  const run = await fleet.run(HOSTILE, { id });

  expect(await stdout('show', id)).toMatch(
    /Step 1 .* \$0\.\d+.*look.* ms.*input.*result.*n{300}.*model saw +{"id":7}.*Answer +ab/s,
  );
  expect(await json('show', id)).toEqual(run);
  expect(await json('show', id, '--calls')).toEqual(await fleet.calls(id));
  expect(await stdout('list')).toMatch(/idab +helper +completed +2/);
  expectError(await cli(['show', 'gone']), /no run "gone"/);

  const piped = await cli(['run', 'helper', HOSTILE, '--id', id]);
  expect(piped.stdout).toBe(`${HOSTILE}\n`);
  expect(piped.stderr).not.toMatch(OBEYED);
});

test('list filters and pages', async () => {
  const { fleet, json, cli } = await fleetAndCli(({ goal }) => (goal === 'bad' ? fail(400) : say('Done.')));
  for (const id of ['one', 'bad', 'two']) await fleet.run(id, { id });

  expect(await json('list', '--status', 'failed')).toEqual(await fleet.list({ status: 'failed' }));
  const [, cursor] = /--cursor (\d+)/.exec((await cli(['list', '--limit', '2'])).stderr);
  expect((await json('list', '--cursor', cursor)).items).toMatchObject([{ id: 'one' }]);
});

test('status names the agents that are paused or have no worker', async () => {
  const { fleet, stdout, json } = await fleetAndCli([say('Done.')]);
  await stdout('pause', 'helper');
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Hello' });
  await fleet.enqueue({ agent: 'orphan', goal: 'Hello' });

  expect(await stdout('status')).toMatch(
    new RegExp(`helper +1 .*${fleet.workers[0].id}.*"helper" is paused.*No worker serves the agent "orphan"`, 's'),
  );
  expect((await json('status')).agents).toEqual((await fleet.status()).agents);
  await stdout('resume', 'helper');
  expect((await fleet.wait(id)).status).toBe('completed');
});

test('dead letters are grouped, redriven and removed', async () => {
  const { fleet, stdout, json } = await fleetAndCli(() => fail(400, { message: HOSTILE }));
  for (const id of ['one', 'two', 'three']) await fleet.run('Hello', { id });
  fleet.claude.script([say('Done.')]);

  expect(await stdout('dlq', 'list')).toMatch(
    /helper {2}request_rejected {2}3 dead letters\n.*first seen.*\n {2}three/,
  );
  expect(await json('dlq', 'list')).toEqual(await fleet.deadLetters.groups());
  expect(await stdout('dlq', 'remove', '--all', '--dry-run')).toMatch(/^Would remove 3 dead letters/);
  expect(await json('dlq', 'redrive', '--reason', 'request_rejected', '--limit', '1')).toEqual({
    count: 1,
    ids: ['one'],
    dryRun: false,
  });
  expect(await stdout('dlq', 'redrive', 'two', '--restart')).toMatch(/^Restarted 1 dead letter/);
  expect(await stdout('dlq', 'remove', '--agent', 'helper')).toBe('Removed 1 dead letter:\n  three\n');

  expect([(await fleet.wait('one')).status, (await fleet.wait('two')).status]).toEqual(['completed', 'completed']);
  expect((await fleet.timeline('two')).events.map(({ type }) => type)).toContain('restart');
});

test('--help loads only commander, and a command that reads loads neither the SDK nor BullMQ', async () => {
  const { launch, write, folder } = await fleetAndCli([]);
  write(
    'hooks.mjs',
    `import { writeSync } from 'node:fs';
    export const load = (url, context, next) => (writeSync(2, url + '\\n'), next(url, context));`,
  );
  write(
    'trace.mjs',
    `import { createRequire, register } from 'node:module';
    register('./hooks.mjs', import.meta.url);
    process.on('exit', () => console.error(Object.keys(createRequire(import.meta.url).cache).join(' ')));`,
  );
  const trace = async (args) =>
    (await launch(process.execPath, ['--import', join(folder, 'trace.mjs'), SHIPPED, ...args]).ended).stderr;
  const librariesIn = (loaded) => Object.keys(dependencies).filter((name) => loaded.includes(`node_modules/${name}/`));
  const chunksIn = (loaded) => new Set(loaded.match(/(?<=dist\/chunks\/)\S+/g));

  const commands = [['--help'], ['status'], ['list'], ['show', 'one'], ['dlq', 'list']];
  const [help, status, ...others] = await Promise.all(commands.map(trace));

  expect(librariesIn(help)).toEqual(['commander']);
  expect(chunksIn(help).size).toBeLessThanOrEqual(2);
  // test/bench/scale/overheads.mjs times `status` against the same list.
  const forReading = ['commander', 'ioredis', 'pino', 'safe-stable-stringify', 'zod'];
  expect(librariesIn(status)).toEqual(forReading);
  expect(chunksIn(status).size).toBeLessThanOrEqual(25);
  for (const loaded of others) {
    expect(librariesIn(loaded)).toContain('ioredis');
    expect([...forReading, 'string-width']).toEqual(expect.arrayContaining(librariesIn(loaded)));
  }
});

test('a table lines up coloured and wide text, and puts numbers to the right', () => {
  const rows = [
    ['日本語', 7, 'a'],
    ['\x1b[31mred\x1b[39m', 1000, ''],
  ];
  expect(formatTable(['name', 'n', 'note'], rows).map(clean)).toEqual([
    'NAME       N  NOTE',
    '日本語     7  a',
    'red     1000',
  ]);
});

test('no text is left with anything that a terminal obeys', () => {
  const piece = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('\x1b', '\x1b[', '\x9b', '\u2066', '\r', '\b'));
  fc.assert(
    fc.property(fc.array(piece), (pieces) => void expect(clean(pieces.join(''))).not.toMatch(OBEYED)),
    { seed: 2 },
  );
});

test('a log line for a person is one clean line', () => {
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  makeLogger('info', true).warn({ [HOSTILE]: HOSTILE }, `${HOSTILE}\nforged`);

  expect(write.mock.calls[0][0]).toMatch(/^.*WARN: a.*b forged.*\n$/);
  expect(write.mock.calls[0][0]).not.toMatch(OBEYED);
});
