import { expect, test } from 'vitest';
import { needProgram } from '../support/programs.ts';
import { openPage } from './browser.ts';
import { boardFleet, serve } from './setup.ts';

test('an operator signs in, lands on the queue they asked for, and signs out', async (context) => {
  const program = needProgram('chromium', context);
  const fleet = await boardFleet();
  const { server, token } = await serve(fleet);
  await fleet.run('Look it up', { id: 'ticket-81' });
  const { page, faults } = await openPage(program, server);
  const submit = async (text) => {
    await page.getByLabel('Operator token').fill(text);
    await page.getByRole('button', { name: 'Sign in' }).click();
  };

  await page.goto(`${server.url}/board/queue/helper?status=completed`);
  await submit('not the token');
  expect(await page.getByRole('alert').textContent()).toBe('That is not the operator token.');
  await submit(token);
  await page.getByText('helper · ticket-81 · step 1 · look_up').waitFor();
  expect(await page.evaluate('document.cookie')).not.toContain('stepherd');

  await page.getByRole('banner').getByRole('button').last().click();
  await page.getByText('Sign out').click();
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByLabel('Operator token').waitFor();
  await page.goto(`${server.url}/board`);
  expect(await page.title()).toBe('Sign in · Stepherd');
  expect(faults).toEqual([]);
});

test('the link opens the board, where HTML in a run id or a message stays text', async (context) => {
  const program = needProgram('chromium', context);
  const id = '<img id="planted" src=x>/50%?#';
  const fleet = await boardFleet({ failure: '<b id="planted">Wrong</b>' });
  const { server } = await serve(fleet);
  await fleet.run('fail', { id, context: { shop: 'harbour' } });
  const { page, faults } = await openPage(program, server);
  const expectAsText = async (text) => {
    await page.getByText(text).first().waitFor();
    expect(await page.locator('#planted').count()).toBe(0);
    expect(await page.content()).not.toContain('harbour');
  };

  await page.goto(server.signInUrl);
  await page.getByRole('link', { name: 'Board' }).click();
  await page.waitForURL(/board/);
  await page.getByRole('link', { name: 'helper' }).first().click();
  await expectAsText(`helper · ${id} · step 1`);

  await page.getByRole('link', { name: 'dead letters' }).first().click();
  await expectAsText('<b id="planted">Wrong</b>');
  await page.getByRole('link', { name: /^run\./ }).click();
  await page.waitForURL(/\/run\./);
  await page.reload();
  await expectAsText(id);
  expect(faults).toEqual([]);
});
