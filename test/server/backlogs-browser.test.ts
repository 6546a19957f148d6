import { say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { needProgram } from '../support/programs.ts';
import { openPage } from './browser.ts';
import { serve } from './setup.ts';

test('an operator goes from a run that waits for money to its backlog, raises the cap and sees it finish', async (context) => {
  const program = needProgram('chromium', context);
  const fleet = await fleetOf({ agents: [agentWith()], script: () => say('Done.') });
  const rows = Array.from({ length: 8 }, (_, row) => ({ text: `Ticket ${row}` }));
  await fleet.backlogs.start({ name: 'march', agent: 'helper', rows, maxUsd: 0.000_001 });
  await fleet.backlogs.wait('march');
  const { server, token } = await serve(fleet);
  const { page, faults } = await openPage(program, server);

  await page.goto(`${server.url}/runs?status=waiting&reason=budget`);
  await page.getByLabel(/token/i).fill(token);
  await page.getByRole('button', { name: 'Sign in' }).click();
  await page
    .getByRole('link', { name: /^march~/ })
    .first()
    .click();
  await page.getByRole('link', { name: 'its backlog' }).click();
  await page.getByText('Change the cap…').click();
  await page.getByLabel('New cap').fill('5');
  await page.getByRole('button', { name: 'Set the cap and go on' }).click();
  await page.getByText('finished', { exact: true }).waitFor();
  await page.getByText('costs less').waitFor();
  expect(await fleet.backlogs.get('march')).toMatchObject({ maxUsd: 5, rows: { completed: 8 } });

  await page.getByRole('link', { name: 'Backlogs' }).click();
  await page.getByRole('link', { name: 'march' }).click();
  await page.getByText('Remove…').click();
  await page.getByRole('button', { name: 'Remove the backlog' }).click();
  await page.getByText('No backlogs').waitFor();
  expect(faults).toEqual([]);
});
