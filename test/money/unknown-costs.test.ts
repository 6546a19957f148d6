import { defineAgent, subagent } from 'stepherd';
import { callTool, raw, reply } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { batchFleet, FIRST } from '../backlogs/batch-setup.ts';
import { DONE, ended, scene } from '../governing/scenes.ts';
import { agentWith, spyTool } from '../support/fleet.ts';
import { limitNamedIn, streamOf } from './setup.ts';

const model = 'claude-next';
const KNOWN_TO_FAKE = { claude: { models: [model] } };
const ZEROS = { input_tokens: 0, output_tokens: 0, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };
const look = spyTool('look', 'read', ({ step }) => `${step} ${'x'.repeat(5000)}`);
const looking = (step, usage) => reply({ content: [{ type: 'tool_use', name: 'look', input: { step } }], usage });
// Each is $2 at the dearest price, and the next needs $2.75 to be made.
const forEver = ({ step }) => looking(step, { ...ZEROS, input_tokens: 200_000, output_tokens: 1 });

test('a model with no known price is held to the default limit, which a redrive can raise', async () => {
  const fleet = await scene([look], forEver, { model }, KNOWN_TO_FAKE);
  const run = await fleet.run('Go');
  expect(run).toMatchObject({
    reason: 'max_usd',
    steps: 4,
    costUsd: null,
    message: expect.stringContaining('"price"'),
  });

  fleet.claude.script([DONE]);
  await fleet.redrive(run.id, { maxUsd: limitNamedIn(run) });
  expect(await ended(fleet, run.id)).toMatchObject({ status: 'completed', costUsd: null });
});

test("sub-agents with no known price share their parent's default limit", async () => {
  const kid = subagent(defineAgent({ name: 'kid', model, tools: [look] }), { description: 'Looks.' });
  const parent = [callTool('kid', { goal: 'One' }), callTool('kid', { goal: 'Two' }), DONE];
  const fleet = await scene([kid], (asked) => (asked.goal === 'Go' ? parent : forEver(asked)), {}, KNOWN_TO_FAKE);
  const run = await fleet.run('Go');
  expect(run.costUsd).toBeNull();
  // The second finds $2 left, which covers its short first request and no other.
  expect((await fleet.tree(run.id)).children.map((child) => child.run)).toMatchObject([
    { reason: 'max_usd', steps: 4 },
    { reason: 'max_usd', steps: 1 },
  ]);
});

test('replies that report no tokens cost "unknown", and use up the limit', async () => {
  const fleet = await scene([look], ({ step }) => looking(step, ZEROS), { maxUsd: 0.5, maxTokens: 100 });
  const run = await fleet.run('Go');
  expect(run).toMatchObject({ reason: 'max_usd', costUsd: null });
  expect(run.steps).toBeGreaterThan(2);
  expect(run.steps).toBeLessThan(7);
});

test('a stream with no usage at all completes, at an unknown cost, and counts towards the daily cap', async () => {
  const body = streamOf(
    { type: 'message_start', message: { model: 'claude-opus-5-6' } },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'Done.' } },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' } },
    { type: 'message_stop' },
  );
  const fleet = await scene([], [raw({ body })], {}, { workers: 0 });
  await fleet.startWorker({ dailyUsd: 5 });
  expect(await fleet.run('Go')).toMatchObject({ output: 'Done.', costUsd: null });
  expect((await fleet.status()).dailyCap.spentUsd).toBeGreaterThan(0);
});

test('a model that is priced at nothing stays free, whatever it reports', async () => {
  const fleet = await scene([], [reply({ content: 'Done.', usage: ZEROS })], { price: { input: 0, output: 0 } });
  expect(await fleet.run('Go')).toMatchObject({ status: 'completed', costUsd: 0 });
});

test("a batch's replies that report no tokens use up the row's limit and the cap", async () => {
  const script = ({ goal, step }) => (Number(goal) < FIRST ? DONE : looking(step, ZEROS));
  const { start, backlogs, rows } = await batchFleet({
    agents: [agentWith([look], { maxUsd: 0.05, maxTokens: 100 })],
    script,
  });
  await start(1);
  expect((await backlogs.wait('b')).lostUsd).toBeGreaterThan(0.01);
  expect((await rows()).at(-1)).toMatchObject({ reason: 'max_usd', costUsd: null });
});
