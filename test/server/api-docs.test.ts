import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createJiti } from 'jiti';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ROUTES } from '../../src/server/api/table.ts';
import { projectOf } from '../docs/examples.ts';
import { needProgram } from '../support/programs.ts';
import { apiFleet } from './api-setup.ts';

const page = readFileSync(new URL('../../docs/http.md', import.meta.url), 'utf8');
const example = (name) => new RegExp(`^# ${name}\n.*?(?=^\`\`\`)`, 'ms').exec(page)[0];

async function deployment() {
  const { fleet, server, tokens } = await apiFleet({ name: 'refund' });
  const env = {
    STEPHERD_URL: server.url,
    STEPHERD_PRODUCER_TOKEN: tokens.producer,
    STEPHERD_APPROVER_TOKEN: tokens.approver,
  };
  const run = async (program, code) =>
    (await promisify(execFile)(program, ['-c', code], { env: { ...env, PATH: process.env.PATH } })).stdout;
  return { fleet, env, run };
}

test('the curl producer hears back', async (context) => {
  needProgram('curl', context);
  const { run } = await deployment();

  const lines = (await run('sh', example('producer.sh'))).split('\n');

  expect(lines.map((line) => JSON.parse(line))).toMatchObject([{ id: 'ticket-81' }, { output: 'Done.' }]);
});

test('the Python producer hears back, also when its body is far too large', async (context) => {
  const python = needProgram('python', context);
  const { run } = await deployment();

  expect(await run(python, example('producer.py'))).toBe('completed Done.\n');
  await expect(run(python, example('producer.py').replace('twice"', 'twice" * 2000000'))).rejects.toThrow(
    'HTTP Error 413',
  );
});

test('the TypeScript producer hears back, and a button in a chat approves a call', async () => {
  const [project, { fleet, env }] = await Promise.all([projectOf('docs/http.md'), deployment()]);
  expect(await project.run('producer.ts', fleet, env)).toBe('completed Done.\n');

  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { messagesFor, onButton } = await createJiti(project.folder).import(join(project.folder, 'chat.ts'));
  const [{ buttons }] = messagesFor(await fleet.run('pay', { id: 'shop/82' }));

  expect(await onButton(buttons[0].value, 'ops')).toBe('ops chose to approve.');
  expect(await onButton(buttons[1].value, 'finance')).toBe('This is no longer waiting.');
  await fleet.wait('shop/82');
  expect(await fleet.calls('shop/82')).toMatchObject([{ result: 'paid', decision: { by: 'ops' } }]);
});

test('the page lists every route', () => {
  for (const { method, path } of ROUTES) expect(page).toContain(`\`${method.toUpperCase()} ${path}\``);
});
