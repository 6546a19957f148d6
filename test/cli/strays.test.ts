import { fileURLToPath } from 'node:url';
import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { fleetOf } from '../support/fleet.ts';
import { projectWith, toolFile } from './project.ts';

const LOOK = [callTool('look', { q: 'a' }), say('Done.')];
const REJECTS = `() => { new Promise((_, reject) => setTimeout(reject, 1, new Error('analytics is down'))); return new Promise((done) => setTimeout(done, 50, 'ok')); }`;

const linesOf = (stderr) => stderr.split('\n').flatMap((line) => (line.startsWith('{') ? JSON.parse(line) : []));
const straysIn = (stderr) => linesOf(stderr).filter(({ msg }) => msg.includes('left behind'));

async function projectOnFleet(options) {
  const fleet = await fleetOf({ agents: [], workers: 0 });
  const project = await projectWith({ script: LOOK, env: { REDIS_URL: fleet.redisUrl }, ...options });
  return { ...project, fleet };
}

const LEAKY_JOB = `
  import { EventEmitter } from 'node:events';
  import { defineAgent, defineTool } from 'stepherd';
  import { z } from 'zod';
  const leak = (what) => void Promise.reject(new Error(what));
  const later = (code) => void setTimeout(code, 1);
  const tool = { description: 'Leaks.', input: z.object({}) };
  export default defineAgent({
    name: 'helper', model: 'claude-opus-5-6',
    prepare: () => leak('prepare'),
    verify: () => leak('verify'),
    tools: [
      defineTool({
        ...tool, name: 'pay', effect: 'once',
        authorize: () => !leak('authorize'),
        needsApproval: () => Boolean(leak('needsApproval')),
        toModel: () => leak('toModel') ?? 'Paid.',
        async execute() {
          await new Promise(later);
          later(() => { throw new Error('timer'); });
          later(() => new EventEmitter().emit('error', new Error('emitter')));
          later(() => later(() => later(() => { throw new Error('deep'); })));
          later(async () => { await new Promise(later); throw new Error('background'); });
        },
      }),
      defineTool({
        ...tool, name: 'hang', effect: 'read', timeoutMs: 200,
        execute: (_, { signal }) => new Promise(() => signal.addEventListener('abort', () => { throw new Error('listener'); })),
      }),
    ],
  });`;

test('a worker logs each fault that a tool or hook leaves behind against its run, and goes on', async () => {
  const script = [callTool('pay'), callTool('hang'), say('Done.')];
  const { fleet, start } = await projectOnFleet({ script, files: { 'jobs/helper.ts': LEAKY_JOB } });
  const worker = start(['worker']);
  const ids = ['a', 'b'];
  for (const id of ids) await fleet.enqueue({ agent: 'helper', goal: 'Pay', id });
  for (const id of ids) expect(await fleet.wait(id)).toMatchObject({ status: 'completed' });

  const { status, stderr } = await worker.stop();
  const ofPay = ['authorize', 'needsApproval', 'toModel', 'timer', 'emitter', 'deep', 'background'].map(
    (what) => `pay ${what}`,
  );
  const expected = ids.flatMap((id) =>
    [...ofPay, 'hang listener', 'prepare prepare', 'verify verify'].map((stray) => `${id} ${stray}`),
  );
  const logged = straysIn(stderr).map(
    ({ run, tool, hook, detail }) => `${run} ${tool ?? hook} ${/Error: (\w+)/.exec(detail)[1]}`,
  );
  expect(logged.sort()).toEqual(expected.sort());
  expect(status).toBe(0);
});

test.each([
  [['run', 'helper', 'Go', '--worker']],
  [['backlog', 'start', 'rows.csv', '--agent', 'helper', '--max-usd', '5', '--mode', 'live', '--worker']],
])('the worker that %j brings goes on too', async (args) => {
  const { cli } = await projectOnFleet({
    files: { 'tools/look.ts': toolFile(REJECTS, 'once'), 'rows.csv': 'q,n\na,1\n' },
  });
  const { status, stderr } = await cli(args);

  expect(straysIn(stderr)).toMatchObject([{ tool: 'look', detail: expect.stringContaining('analytics is down') }]);
  expect(status).toBe(0);
});

/** The timer is the file's own, and belongs to no call. It goes off once, while the write is under way. */
const withFaultyTimer = (fault) => `
  let writing = false;
  const timer = setInterval(() => { if (writing) { clearInterval(timer); ${fault}; } }, 5);
  ${toolFile(`() => { writing = true; return new Promise((done) => setTimeout(done, 300, 'paid')); }`, 'once')}`;

test.each([
  ['rejection', 'goes on', `Promise.reject(new Error('pool'))`, 0],
  ['exception', 'stops', `throw new Error('pool')`, 1],
])('after an untraced %s the write ends, and the worker %s', async (_fault, next, fault, exit) => {
  const { fleet, start } = await projectOnFleet({ files: { 'tools/look.ts': withFaultyTimer(fault) } });
  const worker = start(['worker']);
  await fleet.enqueue({ agent: 'helper', goal: 'Pay', id: 'a' });
  if (next === 'goes on') await fleet.wait('a').then(() => worker.stop());

  expect(await worker.ended).toMatchObject({ status: exit, stderr: expect.stringContaining('Error: pool') });
  expect(await fleet.calls('a')).toMatchObject([{ result: 'paid' }]);
});

const PROGRAM = (ending) => `
  import { createRequire } from 'node:module';
  const { z } = createRequire(${JSON.stringify(fileURLToPath(import.meta.url))})('zod');
  const { connect, defineAgent, defineTool, startWorker } = await import('${new URL('../../dist/index.js', import.meta.url)}');
  const look = defineTool({ name: 'look', description: 'Looks.', effect: 'once', input: z.object({}), execute: ${REJECTS} });
  await startWorker({ agents: [defineAgent({ name: 'helper', model: 'claude-opus-5-6', tools: [look] })] });
  const fleet = await connect();
  console.log((await fleet.wait((await fleet.enqueue({ agent: 'helper', goal: 'Go' })).id)).status);
  ${ending};`;

test.each([
  ['rejection', `Promise.reject(new Error('mine'))`, 1],
  ['exception', `setTimeout(() => { throw new Error('mine'); })`, 1],
  [
    'listener',
    `process.on('unhandledRejection', (error) => { console.error(error); process.exit(9); }); Promise.reject(new Error('mine'))`,
    9,
  ],
])(
  "in a user's process a tool's fault is logged, and the program's own %s does as Node does",
  async (_name, ending, exit) => {
    const { launch } = await projectOnFleet({ files: { 'main.mjs': PROGRAM(ending) } });
    const { status, stdout, stderr } = await launch(process.execPath, ['main.mjs']).ended;

    expect({ status, stdout }).toEqual({ status: exit, stdout: 'completed\n' });
    expect(straysIn(stderr)).toMatchObject([{ tool: 'look', agent: 'helper' }]);
    expect(stderr).toContain('Error: mine');
  },
);
