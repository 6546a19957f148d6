import { existsSync, readFileSync } from 'node:fs';
import Anthropic from '@anthropic-ai/sdk';
import { defineAgent, subagent } from 'stepherd';
import { broken, callTool, callTools, once, raw } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { batchFleet } from '../backlogs/batch-setup.ts';
import { DONE, ended, scene, start } from '../governing/scenes.ts';
import { seeded } from '../support/dice.ts';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';
import { billOf, FETCH, fetched, limitNamedIn, pageOf, pdfOf, research, SEARCH, searches } from './setup.ts';

const RECORDED = new URL('../../../shared/recorded/', import.meta.url);
// About $0.65, over six passes.
const FIVE_SEARCHES = research(...searches(5, 38_000));
const wasCut = ({ claude }) => claude.requests.some(({ aborted }) => aborted);

test('server tools are given limits unless they have their own', () => {
  expect(agentWith([SEARCH, { ...FETCH, max_uses: 2, max_content_tokens: null }]).prompt.tools).toEqual([
    { ...SEARCH, max_uses: 5 },
    { ...FETCH, max_uses: 2, max_content_tokens: 20_000 },
  ]);
});

test('ordinary research, with a PDF and a follow-up, works under the default limit', async () => {
  const pages = [1, 2, 3].map((n) => fetched(`srvtoolu_f${n}`, pageOf(60_000)));
  const first = research(...searches(5, 25_000), ...pages, fetched('srvtoolu_pdf', pdfOf(12)));
  const fleet = await scene([SEARCH, FETCH], [first, research(fetched('srvtoolu_more', pageOf(60_000)))]);
  const { id } = await fleet.run('Go');
  await fleet.send(id, 'And since then?');
  const run = await ended(fleet, id);
  expect(run).toMatchObject({ status: 'completed', steps: 2 });
  expect(wasCut(fleet)).toBe(false);
  expect(run.costUsd).toBeCloseTo(billOf(fleet), 8);
});

test('fifteen recorded searches work under the default limit', async ({ skip }) => {
  skip(!existsSync(RECORDED), 'There are no recordings in ../shared/recorded');
  const names = ['pause-turn.sse', 'pause-turn-continued.sse'];
  const script = ({ step }) => raw({ body: readFileSync(new URL(names[step - 1], RECORDED), 'utf8') });
  const fleet = await scene([{ ...SEARCH, max_uses: 20 }], script, { price: { input: 4, output: 20 } });
  expect(await fleet.run('Go')).toMatchObject({ status: 'completed', steps: 2 });
});

test('a limit that cannot cover one use is refused before spending, and the limit that it names will do', async () => {
  const fleet = await scene([SEARCH], [FIVE_SEARCHES]);
  const run = await fleet.run('Go', { maxUsd: 0.1 });
  expect(run).toMatchObject({ reason: 'max_usd', costUsd: 0 });
  expect(fleet.claude.requests).toEqual([]);

  await fleet.redrive(run.id, { maxUsd: limitNamedIn(run) });
  expect(await ended(fleet, run.id)).toMatchObject({ status: 'completed' });
});

test.each(['our own', "a user's"])(
  'through %s client, the stream is cut before a pass that does not fit',
  async (whose) => {
    const fleet = await scene([SEARCH], [FIVE_SEARCHES], { maxTokens: 1000 }, { workers: 0 });
    const anthropic = new Anthropic({ apiKey: 'any', baseURL: fleet.claude.url });
    await fleet.startWorker(whose === 'our own' ? {} : { anthropic });
    const run = await fleet.run('Go', { maxUsd: 0.5 });
    expect(run).toMatchObject({ reason: 'max_usd', message: expect.stringContaining('cut off') });
    await expect.poll(() => billOf(fleet)).toBeLessThanOrEqual(0.5);
    expect(fleet.claude.requests).toMatchObject([{ aborted: true }]);

    await fleet.redrive(run.id, { maxUsd: limitNamedIn(run) });
    expect(await ended(fleet, run.id)).toMatchObject({ status: 'completed' });
  },
);

test('a call that outgrows its reservation is made again with more, if the limit allows', async () => {
  const turn = research(fetched('srvtoolu_1', pdfOf(30)));
  const fleet = await scene([{ ...FETCH, max_uses: 1 }], [turn]);
  expect(await fleet.run('Go')).toMatchObject({ status: 'completed' });
  expect(fleet.claude.requests.length).toBeLessThanOrEqual(2);
});

test('the searches of a stream that breaks are in the cost', async () => {
  const turn = research(...searches(3, 100));
  turn.content.at(-1).text = 'word '.repeat(50);
  const fleet = await scene([SEARCH], [once(broken(turn, 'cut')), DONE], { price: { input: 0, output: 0 } });
  expect(await fleet.run('Go')).toMatchObject({ status: 'completed', costUsd: 0.03 });
});

test('whatever the uses and the limit, the bill never passes it', async () => {
  const script = ({ goal }) => {
    const below = seeded(Number(goal) * 7919 + 1);
    const pages = Array.from({ length: below(5) }, (_, n) => fetched(`srvtoolu_f${n}`, pageOf(below(80_000))));
    return research(...searches(below(6), below(80_000)), ...pages);
  };
  const fleet = await scene([SEARCH, FETCH], script, { maxTokens: 2000 }, { concurrency: 8 });
  const limits = Array.from({ length: 16 }, (_, seed) => 0.2 + seed ** 2 / 50);
  const runs = await Promise.all(limits.map((maxUsd, seed) => fleet.run(String(seed), { maxUsd })));

  for (const [seed, maxUsd] of limits.entries()) {
    const own = fleet.claude.requests.filter(({ body }) => body.messages[0].content[0].text === String(seed));
    const usdOf = ({ usage: u }) =>
      (4 * u.input_tokens + 5 * u.cache_creation_input_tokens + 20 * u.output_tokens) / 1e6 +
      (u.server_tool_use?.web_search_requests ?? 0) / 100;
    await expect
      .poll(() => own.reduce((sum, request) => sum + usdOf(request), 0), { message: `seed ${seed}` })
      .toBeLessThanOrEqual(maxUsd);
  }
  expect(new Set(runs.map(({ reason }) => reason))).toEqual(new Set(['end_turn', 'max_usd']));
  expect(wasCut(fleet)).toBe(true);
});

test("sub-agents that search stay within their parent's limit", async () => {
  const scout = defineAgent({ name: 'scout', model: 'claude-opus-5-6', tools: [SEARCH] });
  const fanOut = callTools(...[1, 2, 3, 4, 5].map((n) => ['scout', { goal: `Topic ${n}` }]));
  const script = ({ goal }) => (goal === 'Go' ? [fanOut, DONE] : FIVE_SEARCHES);
  const fleet = await scene([subagent(scout, { description: 'Searches.' })], script, { maxUsd: 2.6 });
  const { id } = await fleet.run('Go');
  const reasons = (await fleet.tree(id)).children.map(({ run }) => run.reason);
  expect(new Set(reasons)).toEqual(new Set(['end_turn', 'max_usd']));
  await expect.poll(() => billOf(fleet)).toBeLessThanOrEqual(2.6);
});

test('runs that search stay within the daily cap', async () => {
  const fleet = await scene([SEARCH], [FIVE_SEARCHES], {}, { workers: 0 });
  await fleet.startWorker({ dailyUsd: 2.6 });
  const ids = await Promise.all([1, 2, 3, 4, 5].map(() => start(fleet)));
  const runs = await Promise.all(ids.map((id) => fleet.wait(id)));
  expect(new Set(runs.map(({ reason }) => reason))).toEqual(new Set(['end_turn', 'budget']));
  await expect.poll(() => billOf(fleet)).toBeLessThanOrEqual(2.6);
});

test('a backlog that searches runs live though it asked for batches, says so, and stays within its cap', async () => {
  const { fleet, backlogs, start, sizes } = await batchFleet({
    agents: [agentWith([SEARCH])],
    script: () => FIVE_SEARCHES,
  });
  await start(10, { maxUsd: 7 });
  const backlog = await backlogs.wait('b');
  expect(backlog).toMatchObject({ mode: 'live', reason: 'budget' });
  expect(JSON.stringify(backlog)).toContain('server tools');
  expect(fleet.claude.requests.length).toBeGreaterThan(5);
  expect(sizes()).toEqual([]);
  await expect.poll(() => billOf(fleet)).toBeLessThanOrEqual(7);
});

test('a run that was frozen with no limits on its server tools keeps them as they were, and is still cut', async () => {
  const { opened, open } = gate();
  const look = spyTool('look', 'read', () => opened);
  const today = agentWith([SEARCH, look], { maxUsd: 1, maxTokens: 1000 });
  const tools = [SEARCH, today.prompt.tools[1]];
  const earlier = { ...today, prompt: { ...today.prompt, version: 'earlier', tools } };
  const fleet = await fleetOf({ agents: [earlier], script: [callTool('look'), research(...searches(9, 38_000))] });
  const id = await start(fleet);
  await expect.poll(() => look.execute).toHaveBeenCalled();
  const closed = fleet.workers[0].close();
  open('ok');
  await closed;
  await fleet.startWorker({ agents: [today] });

  expect(await ended(fleet, id)).toMatchObject({ reason: 'max_usd' });
  expect(fleet.claude.requests.map(({ body }) => body.tools[0])).toEqual([SEARCH, SEARCH]);
  await expect.poll(() => billOf(fleet)).toBeLessThanOrEqual(1);
});
