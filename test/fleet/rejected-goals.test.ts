import { Queue } from 'bullmq';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { previewOfGoal } from '../../src/store/runs/previews.ts';
import { projectWith } from '../cli/project.ts';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { DONE } from './setup.ts';

const GOAL = { agent: 'unserved', goal: 'Hello' };
const HIDDEN = { account: 'hidden-account' };

async function setUp(options = {}) {
  const fleet = await fleetOf({ agents: [agentWith()], script: [DONE], ...options });
  const queue = new Queue(fleet.store.goalsQueue().name, { connection: fleet.store.redis });
  onTestFinished(() => queue.close());
  const isDrained = async () => (await fleet.status()).unclaimedGoals === 0;
  return { fleet, queue, isDrained, letters: async () => (await fleet.deadLetters.list()).items };
}

test('a preview shows known fields only, also if the one that is stored shows more', async () => {
  const { fleet, queue, isDrained, letters } = await setUp();
  const data = { ...GOAL, contxt: HIDDEN, group: HIDDEN };
  await queue.add('goal', data);
  await until(isDrained);
  const [{ id, preview, message }] = await letters();
  expect(JSON.parse(preview)).toEqual(GOAL);
  expect(message).toContain('contxt');

  for (const stored of [JSON.stringify(data), `${JSON.stringify(data).slice(0, -2)}…`, 'contxt=hidden-account']) {
    await fleet.store.redis.hset(fleet.store.key(`letter:${id}`), 'preview', stored);
    const [{ sample }] = await fleet.deadLetters.groups();
    const shown = [sample, ...(await letters()), await fleet.deadLetters.get(id)];
    expect(shown.map((letter) => letter.preview).join()).not.toContain(HIDDEN.account);
  }
});

test('a preview is short, and is its own preview', () => {
  const goal = fc.oneof(fc.jsonValue(), fc.array(fc.jsonValue(), { minLength: 50 }), fc.string({ minLength: 790 }));
  fc.assert(
    fc.property(goal, (given) => {
      const preview = previewOfGoal(JSON.stringify({ agent: 'a', goal: given, other: HIDDEN }));
      expect(preview.length).toBeLessThan(2000);
      expect(Object.keys(JSON.parse(preview))).toEqual(['agent', 'goal']);
      expect(previewOfGoal(preview)).toBe(preview);
    }),
    { seed: 20, numRuns: 100 },
  );
});

test('null for an optional field means absent, and for any other is refused', async () => {
  const { fleet, queue, isDrained, letters } = await setUp();
  const unset = { id: null, context: null, maxUsd: null, timeoutMs: null, delayMs: null, runAt: null, group: null };
  await queue.add('goal', { ...GOAL, ...unset, goal: { note: null } });
  await queue.add('goal', { ...GOAL, goal: null });
  await queue.add('goal', { ...GOAL, contxt: null });
  await until(isDrained);

  const { items } = await fleet.list();
  expect(items).toMatchObject([{ status: 'queued', group: null }]);
  expect((await fleet.timeline(items[0].id)).events).toMatchObject([{ goal: { note: null } }]);
  expect(await letters()).toMatchObject([{ reason: 'malformed_goal' }, { reason: 'malformed_goal' }]);
});

test('a goal may have a million values, and no more', async () => {
  const { fleet, queue, isDrained, letters } = await setUp();
  for (const values of [1_000_000, 1_000_001, 2_500_000])
    await queue.add('goal', { ...GOAL, goal: Array(values - 1).fill(0) });
  await until(isDrained);

  const refused = { reason: 'goal_too_large', message: expect.stringContaining('1,000,000') };
  expect(await letters()).toMatchObject([refused, refused]);
  expect((await fleet.list()).items).toHaveLength(1);
});

test('a goal that kills its intake becomes a dead letter, and its neighbours become runs', async () => {
  const { fleet, queue, isDrained, letters } = await setUp({ workers: 0 });
  // It is small enough as text to share a batch with the others, and too large for this heap once parsed.
  const killer = { ...GOAL, id: 'killer', goal: Array(48_000).fill([[[[[[[[[{}]]]]]]]]]) };
  await queue.addBulk(
    [{ ...GOAL, id: 'before' }, killer, { ...GOAL, id: 'after' }].map((data) => ({ name: 'goal', data })),
  );
  const env = { REDIS_URL: fleet.redisUrl, STEPHERD_PRODUCER_TOKEN: 'p'.repeat(20), STEPHERD_LOCK_MS: '1000' };
  const { start } = await projectWith({ env });

  let deaths = 0;
  while (!(await isDrained())) {
    let isDead = false;
    const serve = start(['serve', '--port', '0'], { env: { NODE_OPTIONS: '--max-old-space-size=64' } });
    serve.ended.then(() => {
      isDead = true;
      deaths += 1;
    });
    await until(async () => isDead || (await isDrained()));
  }

  expect(deaths).toBe(3);
  expect((await fleet.list()).items.map(({ id }) => id)).toEqual(['after', 'before']);
  expect(await letters()).toMatchObject([{ kind: 'goal', reason: 'crash_loop' }]);
  expect(await fleet.deadLetters.redrive({ all: true })).toMatchObject({ count: 1 });
  expect(await fleet.get('killer')).toMatchObject({ status: 'queued' });
});
