/** A click acts only on what was in its place when the person decided on it. The pauses here are a person's. */
import { setTimeout as pause } from 'node:timers/promises';
import { callTool, callTools, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { HOLD_MS } from '../../src/server/pages/assets/holds.ts';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';
import { needProgram } from '../support/programs.ts';
import { openPage } from './browser.ts';
import { serve } from './setup.ts';

const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };
const DEVICES = {
  desktop: {},
  phone: PHONE,
  'desktop without scripts': { javaScriptEnabled: false },
  'phone without scripts': { ...PHONE, javaScriptEnabled: false },
};

async function visit(context, fleet, path, device = 'desktop') {
  const program = needProgram('chromium', context);
  const { server } = await serve(fleet);
  const { page, faults } = await openPage(program, server, DEVICES[device]);
  await page.goto(server.signInUrl);
  await page.goto(server.url + path);
  const posts = [];
  page.on('request', (request) => request.method() === 'POST' && posts.push(new URL(request.url()).pathname));

  const button = (name) => page.getByRole('button', { name, exact: true }).first();
  const press = ({ x, y }) => (DEVICES[device].hasTouch ? page.touchscreen.tap(x, y) : page.mouse.click(x, y));
  /** Where the button is, once it takes clicks. */
  const aim = async (name) => {
    await pause(HOLD_MS + 100);
    await button(name).click({ trial: true });
    return centreOf(button(name));
  };
  const open = (title) => page.getByText(title, { exact: true }).click();
  const sign = () => page.locator('article').getByLabel('Your name').first().fill('ops');
  const sees = (text) => page.getByText(text).first().waitFor();
  return { page, faults, posts, button, press, aim, open, sign, sees };
}

async function centreOf(locator) {
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

const approvedPay = () => spyTool('pay', 'once', () => 'paid', { needsApproval: true });

async function waitingRuns(tool, ids) {
  const fleet = await fleetOf({
    agents: [agentWith([tool])],
    script: ({ goal, step }) => (step === 1 ? callTool('pay', { to: goal }) : say('Done.')),
  });
  for (const id of ids) await fleet.run(id, { id });
  return fleet;
}

test.for([
  ['desktop', 'Approve'],
  ['phone', 'Approve'],
  ['desktop without scripts', 'Deny'],
  ['phone without scripts', 'Approve'],
  ['phone', 'It happened'],
])(
  'on a %s, the second of two taps on "%s" does not reach the next card, and says so',
  async ([device, label], context) => {
    const cutOff = spyTool('pay', 'once', () => Promise.reject(new Error('socket hang up')));
    const fleet = await waitingRuns(label === 'It happened' ? cutOff : approvedPay(), ['a', 'b', 'c', 'd']);
    const { page, faults, posts, button, press, aim, sign, sees } = await visit(context, fleet, '/inbox', device);

    // The first round moves the cards down by a notice. In the second, the next card lands exactly under the finger.
    for (const [round, gapMs] of [0, 700].entries()) {
      await sign();
      const spot = await aim(label);
      await Promise.all([page.waitForEvent('load'), press(spot)]);
      await Promise.all([sign(), pause(gapMs)]);
      await press(round === 0 ? await centreOf(button(label)) : spot);
      await sees('That click did nothing');
      expect(posts).toHaveLength(round + 1);
    }
    await page.reload();
    expect(posts).toHaveLength(2);

    await sign();
    await press(await aim(label));
    await expect.poll(async () => (await fleet.get('b')).status).toBe('completed');
    expect((await fleet.get('a')).pending).toHaveLength(1);
    expect(faults).toEqual([]);
  },
);

test.for(['desktop', 'phone without scripts'])(
  'on a %s, two taps on Redrive leave the next group alone',
  async (device, context) => {
    let fixed = false;
    const fleet = await fleetOf({
      agents: ['one', 'two'].map((name) => agentWith([], { name })),
      script: () => (fixed ? say('Done.') : fail(400)),
    });
    for (const agent of ['one', 'two']) await fleet.wait((await fleet.enqueue({ agent, goal: 'Go', id: agent })).id);
    fixed = true;
    const { page, posts, button, press, aim, sees } = await visit(context, fleet, '/dead-letters', device);

    await Promise.all([page.waitForEvent('load'), press(await aim('Redrive 1'))]);
    await press(await centreOf(button('Redrive 1')));

    await sees('That click did nothing');
    expect(posts).toHaveLength(1);
    expect((await fleet.get('one')).status).toBe('failed');
  },
);

test('drumming on one spot never gets through, and a press that began too early does not count', async (context) => {
  const fleet = await waitingRuns(approvedPay(), ['a']);
  const { page, posts, button, press, sign } = await visit(context, fleet, '/inbox');
  await sign();
  await button('Approve').evaluate((approve) => approve.form.dispatchEvent(new Event('submit', { bubbles: true })));
  const spot = await centreOf(button('Approve'));

  for (const end = Date.now() + HOLD_MS + 500; Date.now() < end; await pause(50)) await press(spot);
  await page.mouse.down();
  await page.locator('button.primary:not([aria-disabled])').waitFor();
  await page.mouse.up();

  expect(await page.locator('#ignored').isVisible()).toBe(true);
  expect(posts).toEqual([]);
});

test.for(['desktop', 'phone'])(
  "on a %s, a colleague's decision moves no call, under the pointer or the focus",
  async (device, context) => {
    const pay = approvedPay();
    const fleet = await fleetOf({
      agents: [agentWith([pay])],
      script: [callTools(['pay', { cents: 100 }], ['pay', { cents: 9900 }]), say('Done.')],
    });
    const { pending } = await fleet.run('Pay', { id: 'r' });
    const { page, faults, posts, button, press, aim, sign, sees } = await visit(context, fleet, '/runs/r', device);
    await sign();
    const spot = await aim('Approve');
    await button('Approve').focus();

    await fleet.deny('r', pending[0].callId, { by: 'a colleague' });
    await sees('no longer waits');
    await pause(HOLD_MS + 100);
    await page.keyboard.press('Enter');
    await press(spot);

    await sees('That click did nothing: this call no longer waits');
    expect(posts).toEqual([]);
    await page.getByLabel('Your name').last().fill('ops');
    await press(await aim('Approve'));
    await fleet.wait('r', { until: 'ended' });
    expect((await fleet.calls('r')).map(({ decision }) => decision.kind)).toEqual(['denied', 'approved']);
    expect(faults).toEqual([]);
  },
);

test('a call that a new step brings is held, while a message that is being typed stays in place and sends once', async (context) => {
  const lookUp = gate();
  const fleet = await fleetOf({
    agents: [agentWith([spyTool('look_up', 'read', () => lookUp.opened), approvedPay()])],
    script: [callTool('look_up'), callTool('pay'), say('Done.')],
  });
  await fleet.enqueue({ agent: 'helper', goal: 'Pay', id: 'r' });
  const { page, posts, button, press, aim, open, sees } = await visit(context, fleet, '/runs/r');
  await open('Follow up…');
  await page.getByLabel('Message to the agent').fill('Hurry.');
  const send = await aim('Send');

  lookUp.open('Found.');
  await sees('needs approval');
  await press(await centreOf(button('Approve')));
  await sees('That click did nothing');
  expect(await centreOf(button('Send'))).toEqual(send);

  await page.mouse.dblclick(send.x, send.y);
  await sees('The message is sent.');
  expect(posts).toEqual(['/runs/r/send']);
  expect((await fleet.get('r')).unread).toBe(1);
});

test('an Enter key that is held down decides one call, and none by sliding onto a button', async (context) => {
  const fleet = await waitingRuns(approvedPay(), ['a', 'b']);
  const { page, posts, button, aim, sign, sees } = await visit(context, fleet, '/inbox');
  await sign();
  await aim('Approve');
  await button('Approve').focus();

  await page.keyboard.down('Enter');
  await sees('The call is approved.');
  await aim('Approve');
  await button('Approve').focus();
  for (let repeat = 0; repeat < 5; repeat += 1) await page.keyboard.down('Enter');
  await page.keyboard.up('Enter');
  await page.reload();

  expect(posts).toEqual(['/runs/b/approve']);
});

test("a backlog's Resume never takes the place of Pause", async (context) => {
  const fleet = await fleetOf({ agents: [agentWith()], script: () => say('Done.'), workers: 0 });
  await fleet.backlogs.start({ name: 'march', agent: 'helper', rows: [{ text: 'one' }], maxUsd: 1 });
  const { page, posts, press, aim } = await visit(context, fleet, '/backlogs/march', 'phone');
  const spot = await aim('Pause');

  await fleet.backlogs.pause('march');
  const resume = await aim('Resume');
  await press(spot);
  await Promise.all([page.waitForEvent('load'), press(resume)]);

  expect(posts).toEqual(['/backlogs/march/resume']);
  expect((await fleet.backlogs.get('march')).status).toBe('running');
});

test('an answer about an earlier attempt is refused in words, and a reload does not send it again', async (context) => {
  const pay = spyTool('pay', 'once', () => Promise.reject(new Error('socket hang up')));
  const fleet = await waitingRuns(pay, ['r']);
  const { page, posts, press, aim, sign, sees } = await visit(context, fleet, '/inbox');
  await fleet.resolve('r', (await fleet.get('r')).pending[0].callId, { happened: false });
  await expect.poll(async () => (await fleet.get('r')).pending[0]?.attempt).toBe(2);

  await sign();
  await press(await aim('It did not: run it again'));
  await sees('Your answer was not recorded');
  await sees('attempt 2');
  await page.reload();

  expect(posts).toHaveLength(1);
  expect((await fleet.get('r')).pending).toMatchObject([{ attempt: 2 }]);
});
