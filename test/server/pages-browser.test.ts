import { callTool, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';
import { needProgram } from '../support/programs.ts';
import { openPage } from './browser.ts';
import { boardFleet, serve } from './setup.ts';

test('an operator signs in, watches a run live, and approves its call from the inbox', async (context) => {
  const program = needProgram('chromium', context);
  const id = '<img id="planted" src=x>/50%?#';
  const lookUp = gate();
  const pay = spyTool('pay', 'once', () => 'paid', { needsApproval: true });
  const fleet = await fleetOf({
    agents: [agentWith([spyTool('look_up', 'read', () => lookUp.opened), pay])],
    script: [callTool('look_up'), callTool('pay', { cents: 4900 }), say('All settled.')],
  });
  const { server, token } = await serve(fleet);
  await fleet.enqueue({ agent: 'helper', goal: 'Pay it', id });
  const { page, faults } = await openPage(program, server);

  await page.goto(`${server.url}/runs`);
  await page.getByLabel(/token/i).fill(token);
  await page.getByRole('button', { name: 'Sign in' }).click();
  await page.getByRole('link', { name: id }).click();
  await page.getByText('Follow up…').click();
  await page.getByLabel('Message to the agent').fill('Half typed');
  lookUp.open('Found the invoice.');
  await page.getByText('needs approval').waitFor();
  await page.getByText('Found the invoice.').waitFor();
  expect(await page.locator('textarea:focus').inputValue()).toBe('Half typed');
  expect(await page.locator('#planted').count()).toBe(0);

  await page.getByRole('link', { name: 'Inbox 1' }).click();
  await page.waitForURL(/inbox/);
  await page.getByLabel('Your name').fill('enter-must-not-approve');
  await page.keyboard.press('Enter');
  await page.getByLabel('Your name').fill('ops');
  await page.getByRole('button', { name: 'Approve' }).click();
  await page.getByText('Nothing waits for you').waitFor();

  expect(await fleet.wait(id, { until: 'ended' })).toMatchObject({ output: 'All settled.' });
  expect((await fleet.calls(id))[1].decision).toMatchObject({ kind: 'approved', by: 'ops' });
  expect(faults).toEqual([]);
});

test('a group of dead letters is redriven by its button', async (context) => {
  const program = needProgram('chromium', context);
  let fixed = false;
  const fleet = await boardFleet({ script: () => (fixed ? say('Done.') : fail(400, { message: 'Bad prompt.' })) });
  for (const id of ['a', 'b']) await fleet.run('Answer', { id });
  const { server } = await serve(fleet);
  const { page, faults } = await openPage(program, server);

  await page.goto(server.signInUrl);
  await page.getByRole('img', { name: 'Failures: 2 of 2 ended runs' }).waitFor();
  await page.getByRole('link', { name: 'Dead letters 2' }).click();
  await page.getByText('Bad prompt.').waitFor();
  fixed = true;
  await page.getByRole('button', { name: 'Redrive 2' }).click();

  await page.getByText('Redrove 2 dead letters.').waitFor();
  for (const id of ['a', 'b']) expect((await fleet.wait(id)).status).toBe('completed');
  expect(faults).toEqual([]);
});
