import { broken, callTool, say, slow } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, spyTool } from '../support/fleet.ts';
import { workerProcesses } from '../support/processes.ts';
import { DONE, ended, scene, start } from './scenes.ts';

const LONG = say('word '.repeat(4000)); // 5,000 tokens, or $0.10

/** What the fake charged for these requests, at the published price of claude-opus-5-6. */
const billOf = (requests) =>
  requests
    .flatMap(({ usage }) => usage ?? [])
    .reduce(
      (sum, u) =>
        sum +
        4 * u.input_tokens +
        5 * u.cache_creation_input_tokens +
        0.2 * u.cache_read_input_tokens +
        20 * u.output_tokens,
      0,
    ) / 1e6;

test('a reply that the limit cuts ends the run, a goal cannot raise the limit, and a redrive can', async () => {
  const fleet = await scene([], [LONG], { maxUsd: 0.05 });
  const run = await fleet.run('Go', { maxUsd: 5 });
  expect(run).toMatchObject({ status: 'failed', reason: 'max_usd', output: null });
  expect(fleet.claude.requests).toHaveLength(1);
  expect(run.costUsd).toBeCloseTo(billOf(fleet.claude.requests), 8);
  expect(run.costUsd).toBeLessThanOrEqual(0.05);

  await fleet.redrive(run.id, { maxUsd: 1 });
  expect(await ended(fleet, run.id)).toMatchObject({ status: 'completed' });
});

test('a goal lowers the limit, and a call that cannot fit is not made', async () => {
  const fleet = await scene([], [DONE]);
  expect(await fleet.run('Go', { maxUsd: 0.0001 })).toMatchObject({ reason: 'max_usd', costUsd: 0 });
  expect(fleet.claude.requests).toEqual([]);
});

test('a call that a dead worker made counts against the limit', async () => {
  const fleet = await scene([], () => slow(LONG, 600_000), {}, { workers: 0 });
  const doomed = await workerProcesses(fleet).start();
  const id = await start(fleet, { maxUsd: 0.15 });
  await expect.poll(() => fleet.claude.requests[0]?.status).toBe(200);
  await doomed.kill();
  fleet.claude.script([LONG]);
  await fleet.startWorker({ lockMs: 1000 });
  expect(await ended(fleet, id)).toMatchObject({
    reason: 'max_usd',
    costUsd: 0,
    message: expect.stringContaining('cut off'),
  });
  expect(fleet.claude.requests).toHaveLength(1);
});

test('a model with no known price costs "unknown", and runs under a limit only once it has a price', async () => {
  const model = 'claude-next';
  const fleet = await scene([], [DONE], { model }, { claude: { models: [model] } });
  expect(await fleet.run('Go')).toMatchObject({ status: 'completed', costUsd: null });
  const { id, reason } = await fleet.run('Go', { maxUsd: 1 });
  expect(reason).toBe('unknown_price');
  await expect(fleet.startWorker({ agents: [agentWith([], { model, maxUsd: 1 })] })).rejects.toThrow(/price/);

  await fleet.workers[0].close();
  await fleet.startWorker({ agents: [agentWith([], { model, price: { input: 4, output: 20 } })] });
  await fleet.redrive(id);
  expect((await ended(fleet, id)).costUsd).toBeCloseTo(billOf(fleet.claude.requests.slice(1)), 8);
});

test("whatever the replies, results and faults, the fake's bill for a run never passes its limit", async () => {
  const seeded = (seed) => {
    let state = seed * 7919 + 1;
    return (below) => {
      state = (state * 48_271) % 2_147_483_647;
      return state % below;
    };
  };
  const image = [
    { type: 'image', source: { type: 'base64', media_type: 'image/png', data: `iVBORw0KGg${'A'.repeat(8002)}` } },
  ];
  const look = spyTool('look', 'read', ({ size }) => (size % 5 ? '語'.repeat(size) : image));
  const script = ({ goal }) => {
    const random = seeded(Number(goal));
    const turns = Array.from({ length: random(7) }, () => {
      const turn = callTool('look', { size: random(6000), note: 'x'.repeat(random(4000)) });
      return random(5) ? turn : broken(turn, ['cut', 'ends_early', 'error_event'][random(3)]);
    });
    return [...turns, say('word '.repeat(1 + random(3000)))];
  };
  const fleet = await scene([look], script, { maxTokens: 2000 }, { concurrency: 4 });

  const limits = Array.from({ length: 40 }, (_, seed) => 0.005 + seeded(seed + 100)(250) / 1000);
  const runs = await Promise.all(limits.map((maxUsd, seed) => fleet.run(String(seed), { maxUsd })));
  for (const [seed, maxUsd] of limits.entries()) {
    const own = fleet.claude.requests.filter(({ body }) => body.messages[0].content[0].text === String(seed));
    expect(billOf(own), `seed ${seed}`).toBeLessThanOrEqual(maxUsd);
  }
  expect(new Set(runs.map(({ reason }) => reason))).toEqual(new Set(['end_turn', 'max_usd']));
});
