import { Queue } from 'bullmq';
import { callTool, say } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { makeToken, startServer } from '../../src/server/index.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { boardFleet, cookieOf, serve } from './setup.ts';

const form = (fields = {}, headers = {}) => ({ method: 'POST', body: new URLSearchParams(fields), headers });

async function pagesOf(fleet) {
  const served = await serve(fleet);
  return { ...served, read: async (path) => (await served.ask(path)).text() };
}

/** Each run calls `pay` once, as the call `toolu_1`, with its goal as the note. */
function payingFleet(tool = spyTool('pay', 'once', () => 'paid', { needsApproval: true })) {
  return fleetOf({
    agents: [agentWith([tool])],
    script: ({ goal, step }) => (step === 1 ? callTool('pay', { note: goal }, { id: 'toolu_1' }) : say('Done.')),
  });
}

test('every page needs a token, allows no inline code, and keeps hostile text as text', async () => {
  const id = '<b id="planted">/..\n\u0000%?#';
  const fleet = await boardFleet({ failure: '<b id="planted">' });
  await fleet.run('fail', { id, context: { shop: 'harbour' } });
  const { ask, send } = await pagesOf(fleet);
  const run = `/runs/${encodeURIComponent(id)}`;

  for (const path of ['/', '/?span=day', '/runs', '/runs?id=<b id="planted">', run, '/inbox', '/dead-letters']) {
    expect((await send(path)).status, path).toBe(401);
    const response = await ask(path);
    expect(response.status, path).toBe(200);
    expect(response.headers.get('content-security-policy')).toMatch(/^default-src 'none'(;[a-z-]+ '(self|none)')+$/);
    expect(await response.text()).not.toMatch(/<b id|harbour|<style| style=|>(false|undefined|null)</);
  }
  expect((await ask(`/runs?${new URLSearchParams({ id })}`)).headers.get('location')).toBe(run);
  expect((await ask('/runs/missing')).status).toBe(404);
  expect((await ask('/runs?status=lost')).status).toBe(400);
});

test('the list filters and pages, and the overview names an agent that has no worker', async () => {
  const fleet = await boardFleet();
  await fleet.run('fail', { id: 'broken' });
  for (let n = 0; n < 51; n += 1) await fleet.enqueue({ agent: 'triage', goal: 'Label it', id: `t-${n}` });
  const { read } = await pagesOf(fleet);
  const ids = (page) => [...page.matchAll(/href="\/runs\/([^"]+)"/g)].map(([, id]) => id);

  const first = await read('/runs?agent=triage&status=&reason=');
  expect(ids(first)).toHaveLength(50);
  expect(ids(await read(/href="([^"]+)">Older/.exec(first)[1].replaceAll('&amp;', '&')))).toEqual(['t-0']);
  expect(ids(await read('/runs?status=failed'))).toEqual(['broken']);
  expect(await read('/')).toContain('No worker serves <strong>triage</strong>, which has 51 runs to do.');
});

test('the overview shows the daily cap, and the inbox the runs that it holds up', async () => {
  const fleet = await fleetOf({ agents: [agentWith()], script: () => say('Done.'), workers: 0 });
  await fleet.startWorker({ dailyUsd: 0.0001 });
  await fleet.run('Hello');
  const { read } = await pagesOf(fleet);

  expect(await read('/')).toContain('$0.00 spent of the daily cap of $0.0001');
  expect(await read('/inbox')).toMatch(/holds up 1 run\..*reason=budget/);
});

test('the inbox shows the whole input, and names the characters that cannot be seen', async () => {
  const fleet = await payingFleet();
  await fleet.run(`${'x'.repeat(50_000)}a\u202eb\u200bc\u{e0041}d\u00a0end`);

  expect(await (await pagesOf(fleet)).read('/inbox')).toContain(
    `${'x'.repeat(50_000)}a<mark>U+202E</mark>b<mark>U+200B</mark>c<mark>U+E0041</mark>d<mark>U+00A0</mark>end`,
  );
});

test('a decision needs a name and our own form, and a denial records its reason', async () => {
  const fleet = await payingFleet();
  await fleet.run('Pay', { id: 'r' });
  const { send, signIn, read } = await pagesOf(fleet);
  const cookie = cookieOf(await signIn());
  const post = async (action, fields, headers) =>
    (await send(`/runs/r/${action}?call=toolu_1`, form(fields, { cookie, ...headers }))).status;

  expect(await post('approve', { by: 'ops' }, { 'sec-fetch-site': 'cross-site' })).toBe(403);
  expect(await post('approve', { by: ' ' })).toBe(400);
  expect(await post('deny', { by: 'ops', reason: 'Too much.' })).toBe(303);
  expect(await post('approve', { by: 'ops' })).toBe(409);

  await fleet.wait('r', { until: 'ended' });
  expect(await read('/runs/r')).toContain('denied</span> by <bdi>ops</bdi>: <bdi>Too much.</bdi>');
});

test('an approver gets the inbox and its buttons, and a producer nothing', async () => {
  const fleet = await payingFleet();
  await fleet.run('Pay', { id: 'r' });
  const tokens = { approver: makeToken(), producer: makeToken() };
  const server = await startServer({ fleet, port: 0, tokens });
  onTestFinished(() => server.close());
  const statusOf = async (role, path, init) => {
    const headers = { authorization: `Bearer ${tokens[role]}` };
    return (await fetch(server.url + path, { redirect: 'manual', ...init, headers })).status;
  };

  for (const path of ['/runs', '/runs/r', '/runs/r/events/0', '/dead-letters'])
    expect(await statusOf('approver', path), path).toBe(403);
  for (const path of ['/runs/r/cancel', '/runs/r/send', '/runs/r/redrive', '/dead-letters/redrive'])
    expect(await statusOf('approver', path, form()), path).toBe(403);
  const approve = (role) => statusOf(role, '/runs/r/approve?call=toolu_1', form({ by: 'ops' }));
  expect([await statusOf('producer', '/inbox'), await approve('producer')]).toEqual([403, 403]);
  expect([await statusOf('approver', '/inbox'), await approve('approver')]).toEqual([200, 303]);
});

test('an unknown outcome is resolved with its result', async () => {
  const fleet = await payingFleet(spyTool('pay', 'once', () => Promise.reject(new Error('socket hang up'))));
  await fleet.run('Pay', { id: 'r' });
  const { ask, read } = await pagesOf(fleet);
  expect(await read('/inbox')).toContain('/runs/r/happened?call=toolu_1');

  await ask('/runs/r/happened?call=toolu_1', form({ by: 'ops', result: '{"receipt":7}' }));

  await fleet.wait('r', { until: 'ended' });
  expect(await fleet.calls('r')).toMatchObject([{ result: { receipt: 7 }, decision: { kind: 'happened', by: 'ops' } }]);
});

test('a run is followed up, cancelled and redriven from its page', async () => {
  const fleet = await boardFleet();
  await fleet.run('fail', { id: 'r' });
  await fleet.workers[0].close();
  const { ask } = await pagesOf(fleet);

  await ask('/runs/r/redrive', form({ restart: 'false', maxUsd: '' }));
  await ask('/runs/r/send', form({ text: 'Try again.' }));
  expect(await fleet.get('r')).toMatchObject({ status: 'queued', unread: 1 });
  await ask('/runs/r/cancel', form({ by: 'ops', reason: 'Not needed.' }));
  expect(await fleet.get('r')).toMatchObject({ status: 'cancelled', message: 'Cancelled by ops: Not needed.' });
});

test('a long run comes in pages, and a huge result as its start with a link to the whole', async () => {
  const huge = 'x'.repeat(1_000_000);
  const read = spyTool('read', 'read', ({ step }) => (step === 60 ? huge : step), { toModel: () => 'in short' });
  const fleet = await fleetOf({
    agents: [agentWith([read], { maxSteps: 100 })],
    script: ({ step }) => (step <= 60 ? callTool('read', { step }) : say('Done.')),
  });
  await fleet.run('Read', { id: 'r' });
  const pages = await pagesOf(fleet);

  const latest = await pages.read('/runs/r');

  expect(latest.length).toBeLessThan(100_000);
  expect(latest).toContain('in short');
  expect(latest).not.toContain('Step 1<');
  const follow = (page, link) => pages.read(new RegExp(`href="([^"]+)">${link}<`).exec(page)[1]);
  const steps = (...shown) =>
    shown
      .join()
      .match(/(?<=Step )\d+(?=<)/g)
      .map(Number);
  const all = Array.from({ length: 61 }, (_, index) => index + 1);
  expect(steps(await follow(latest, 'Earlier'), latest)).toEqual(all);
  const first = await follow(latest, 'First');
  expect([...new Set(steps(first, await follow(first, 'Later')))]).toEqual(all);
  const { events } = await fleet.timeline('r');
  for (const [index, { id }] of events.entries()) {
    const some = async (place) => (await fleet.timeline('r', { ...place, limit: 2 })).events.map((event) => event.id);
    expect(await some({ before: id })).toEqual(events.slice(Math.max(index - 2, 0), index).map((event) => event.id));
    expect(await some({ after: id })).toEqual(events.slice(index + 1, index + 3).map((event) => event.id));
  }
  const whole = JSON.parse(await pages.read(/href="([^"]+)">998,000 more characters/.exec(latest)[1]));
  expect(whole.step.calls[0].result).toBe(huge);
});

test('a rejected goal shows its preview, never its context, and has no run to link to', async () => {
  const fleet = await boardFleet();
  const goals = new Queue(fleet.store.goalsQueue().name, { connection: fleet.store.redis });
  onTestFinished(() => goals.close());
  await goals.add('goal', { goal: 'For no agent', context: { shop: 'harbour' } });
  await expect.poll(async () => (await fleet.status()).deadLetters).toBe(1);
  const { read, queue } = await pagesOf(fleet);

  for (const shown of [await read('/dead-letters'), JSON.stringify(await queue('dead letters'))]) {
    expect(shown).toContain('For no agent');
    expect(shown).not.toMatch(/harbour|\/runs\//);
  }
});
