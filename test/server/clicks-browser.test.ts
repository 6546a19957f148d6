/** A click acts only on what was in its place when the person decided on it. The pauses here are a person's. */
import { setTimeout as pause } from 'node:timers/promises';
import { callTool, callTools, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { ASSETS } from '../../src/server/pages/assets/assets.ts';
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
  /** Pages that load from now on hold their buttons for an hour, so that a slow machine's second tap is still early. */
  const stretchHolds = async () => {
    const assets = /\/assets\/.*\.(js|css)$/;
    await page.route(assets, async (route) => {
      const { content, type } = Object.values(ASSETS).find(({ path }) => route.request().url().endsWith(path));
      const body = content.replace(new RegExp(`(?<=HOLD_MS = |shield )${HOLD_MS}`), '3600000');
      await route.fulfill({ body, contentType: type === 'js' ? 'text/javascript' : 'text/css' });
    });
    return () => page.unroute(assets);
  };
  return { stretchHolds, page, faults, posts, button, press, aim, open, sign, sees };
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
  ['desktop', 'Deny'],
  ['phone', 'Approve'],
  ['desktop without scripts', 'It happened'],
  ['phone without scripts', 'Approve'],
])(
  'on a %s, the second of two taps on "%s" does not reach the next card, and says so',
  async ([device, label], context) => {
    const cutOff = spyTool('pay', 'once', () => Promise.reject(new Error('socket hang up')));
    const fleet = await waitingRuns(label === 'It happened' ? cutOff : approvedPay(), ['a', 'b']);
    // With the notice of an earlier decision at the top, the next card lands exactly where this one is.
    const { page, faults, posts, button, press, aim, sign, sees, stretchHolds } = await visit(
      context,
      fleet,
      '/inbox?done=deny',
      device,
    );
    await sign();
    const spot = await aim(label);

    const unstretch = await stretchHolds();
    await Promise.all([page.waitForEvent('load'), press(spot)]);
    await sign();
    expect(await centreOf(button(label))).toEqual(spot);
    await press(spot);
    await sees('That click did nothing');
    await unstretch();
    const loadedAt = Date.now();
    await page.reload();
    expect(posts).toHaveLength(1);

    // This click waits until the button takes it, which is later than even a slow second tap.
    await sign();
    await button(label).click({ trial: true });
    expect(Date.now() - loadedAt).toBeGreaterThan(1200);
    await button(label).click();
    expect((await fleet.wait('a', { until: 'ended' })).status).toBe('completed');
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
    const { page, posts, button, press, aim, sees, stretchHolds } = await visit(
      context,
      fleet,
      '/dead-letters',
      device,
    );
    await stretchHolds();

    await Promise.all([page.waitForEvent('load'), press(await aim('Redrive 1'))]);
    await press(await centreOf(button('Redrive 1')));

    await sees('That click did nothing');
    expect(posts).toHaveLength(1);
    expect((await fleet.get('one')).status).toBe('failed');
  },
);

test('a press that began on a held button does not count when it ends', async (context) => {
  const fleet = await waitingRuns(approvedPay(), ['a']);
  const { page, posts, button, sign, stretchHolds } = await visit(context, fleet, '/inbox');
  await stretchHolds();
  await page.reload();
  await sign();
  const { x, y } = await centreOf(button('Approve'));

  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.evaluate(() => Object.defineProperty(Event.prototype, 'timeStamp', { get: () => 7_200_000 }));
  await page.mouse.up();
  expect(await page.locator('#ignored').isVisible()).toBe(true);
  expect(posts).toEqual([]);

  await page.mouse.click(x, y);
  await fleet.wait('a', { until: 'ended' });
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
  const { page, posts, button, aim, open, sees } = await visit(context, fleet, '/runs/r');
  await open('Follow up…');
  await page.getByLabel('Message to the agent').fill('Hurry.');
  const send = await aim('Send');
  // The click comes from the page itself, in the instant that the button arrives.
  await page.evaluate(() => {
    const calls = document.getElementById('calls');
    new MutationObserver(() => calls.querySelector('.primary').click()).observe(calls, { childList: true });
  });

  lookUp.open('Found.');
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
