import { readFileSync } from 'node:fs';
import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { projectOf } from '../docs/examples.ts';
import { fleetOf } from '../support/fleet.ts';
import { ended } from './scenes.ts';

test('the credit agent asks a person once its total passes $100', async () => {
  const project = await projectOf('docs/governing.md');
  const script = [
    callTool('credit', { cents: 9900 }),
    callTool('credit', { cents: 9800 }),
    say({ reply: 'Credited.' }),
  ];
  const fleet = await fleetOf({ agents: [await project.load('jobs/credit.ts')], script });
  const goal = { complaint: 'Both parcels were lost.' };
  expect(await fleet.run(goal)).toMatchObject({ reason: 'prepare_failed' });

  const { id, pending } = await fleet.run(goal, { context: { customer: 'cus_1' } });
  expect(pending).toMatchObject([{ input: { cents: 9800 } }]);
  await fleet.approve(id, pending[0].callId, { by: 'ops' });
  expect(await ended(fleet, id)).toMatchObject({ output: { reply: 'Credited.' } });
});

test('the manual lists every reason', () => {
  const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
  const [types] = /const NEEDS_A_PERSON.*export type Reason /s.exec(read('src/run/run.ts'));
  for (const [, reason] of types.matchAll(/'(\w+)'/g)) expect(read('docs/runs.md')).toContain(`| \`${reason}\``);
});
