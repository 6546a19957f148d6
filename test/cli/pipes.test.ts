import { existsSync } from 'node:fs';
import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { fleetOf } from '../support/fleet.ts';
import { MAIN, projectWith, toolFile } from './project.ts';

const CHATTY_WRITE = `async () => {
  for (let tick = 0; tick < 10; tick += 1) {
    process.stdout.write('working\\n');
    process.stderr.write('working\\n');
    await new Promise((done) => setTimeout(done, 20));
  }
  return 'paid';
}`;
const RUN = ['run', 'helper', 'Pay', '--id', 'a', '--worker'];

async function setUp() {
  const fleet = await fleetOf({ agents: [], workers: 0 });
  const project = await projectWith({
    script: [callTool('look', { q: 'a' }), say('Done.')],
    files: { 'tools/look.ts': toolFile(CHATTY_WRITE, 'once') },
    env: { REDIS_URL: fleet.redisUrl },
  });
  const shell = (line) =>
    project.launch('bash', ['-o', 'pipefail', '-c', `"$@" ${line}`, '-', process.execPath, MAIN, ...RUN]).ended;
  return { ...project, fleet, shell };
}

test.each(['| head -1', '2>&1 | head -1', '2>&1 >/dev/null | true'])('"run %s" finishes its run', async (line) => {
  const { fleet, shell } = await setUp();

  expect(await shell(line)).toMatchObject({ status: 0 });
  expect(await fleet.get('a')).toMatchObject({ status: 'completed' });
});

test.runIf(existsSync('/dev/full'))(
  'an answer that cannot be written is an error, once the run has finished',
  async () => {
    const { fleet, shell } = await setUp();

    expect(await shell('>/dev/full')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/could not be written: ENOSPC/),
    });
    expect(await fleet.get('a')).toMatchObject({ status: 'completed' });
  },
);

test('a terminal that closes lets the write finish', async () => {
  const { fleet, start } = await setUp();
  const run = start(RUN);
  await run.says(/working/);
  await run.stop('SIGHUP');

  expect(await fleet.calls('a')).toMatchObject([{ result: 'paid' }]);
});
