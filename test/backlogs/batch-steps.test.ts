import { callTool, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { nextGapMs } from '../../src/worker/backlogs/batcher.ts';
import { agentWith, spyTool } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { batchFleet, echo, FIRST, HELD } from './batch-setup.ts';

test('the steps of many rows are pooled across workers, and each row gets its own answer', async () => {
  const look = spyTool('look', 'read', ({ goal }) => `seen ${goal}`);
  const script = ({ goal, step, results }) => (step < 3 ? callTool('look', { goal, step }) : say(results[0].text));
  const { start, settled, rows, sizes, claude } = await batchFleet({ agents: [agentWith([look])], script, workers: 2 });
  await start(20);

  expect(await settled()).toMatchObject({ status: 'finished', batches: 3, remark: null, lostUsd: 0 });
  expect(sizes()).toEqual([20, 20, 20]);
  expect(claude.requests).toHaveLength(3 * FIRST);
  for (const { id, output } of await rows()) expect(output).toBe(`seen ${id}`);
  expect((await rows()).reduce((sum, row) => sum + row.costUsd, 0)).toBeCloseTo(claude.bill().totalUsd, 6);
});

test('a batched write waits for approval, and is made once though the model asks twice', async () => {
  const pay = spyTool('pay', 'once', () => 'paid', { needsApproval: true });
  const twice = [callTool('pay', { cents: 1 }, { id: 'toolu_first' }), callTool('pay', { cents: 1 }), say('Paid.')];
  const script = (request) => (request.goal === '5' ? twice : echo(request));
  const { fleet, backlogs, start, settled, rows } = await batchFleet({ agents: [agentWith([pay])], script });
  await start(2);
  expect(await backlogs.wait('b')).toMatchObject({ status: 'waiting', reason: 'approval', reservedUsd: 0 });
  expect(pay.execute).not.toHaveBeenCalled();

  await fleet.approve((await rows())[5].runId, 'toolu_first');
  expect((await settled()).rows.completed).toBe(7);
  expect(pay.execute).toHaveBeenCalledOnce();
});

test('a request that is refused fails its row, and one that met a passing fault is sent again', async () => {
  const faults = { 5: [fail(400, { message: 'No good.' })], 6: [fail(529), say('Yes.')], 7: [fail(429), say('Yes.')] };
  const { start, settled, rows } = await batchFleet({ script: (request) => faults[request.goal] ?? echo(request) });
  await start(4);
  await settled();

  expect((await rows()).slice(FIRST)).toMatchObject([
    { status: 'failed', reason: 'request_rejected', message: expect.stringContaining('No good.') },
    ...Array(3).fill({ status: 'completed' }),
  ]);
});

test('a fault of the account fails no row', async () => {
  const script = (request) => (request.goal === '5' ? [fail(402), say('Yes.')] : echo(request));
  const { start, backlogs } = await batchFleet({ script });
  await start(2);
  expect((await backlogs.wait('b')).rows.completed).toBe(7);
});

test.each(['expired', 'canceled'])('only the %s requests of a batch are sent again', async (how) => {
  const { start, settled, held, sizes } = await batchFleet({ batches: { ...HELD, doneShare: 0.25 } });
  await start(8);
  await (await held()).end(how);
  expect((await settled()).rows.completed).toBe(13);
  expect(sizes()).toEqual([8, 6]);
});

test('a reply that its sizing cut is asked for again in full', async () => {
  const long = 'word '.repeat(2000).trim();
  const { start, settled, rows } = await batchFleet({ script: ({ goal }) => say(goal === '5' ? long : 'Short.') });
  await start(2);
  await settled();
  expect((await rows())[5].output).toBe(long);
});

test('a batch of short tool calls does not get the long answers after it cut', async () => {
  const script = [callTool('look'), say('word '.repeat(1000))];
  const { start, settled, sizes } = await batchFleet({ agents: [agentWith([spyTool('look', 'read')])], script });
  await start(150);
  await settled();
  expect(sizes().reduce((sum, size) => sum + size)).toBe(300);
});

test('a batch that is too large is split until it fits', async () => {
  const { start, settled, sizes } = await batchFleet({ batches: { maxBytes: 2000 }, expectRejections: true });
  await start(20);
  expect((await settled()).rows.completed).toBe(25);
  expect(sizes().length).toBeGreaterThan(1);
  expect(sizes().reduce((sum, size) => sum + size)).toBe(20);
});

test('a request that is too large alone fails its row', async () => {
  const { start, settled, rows } = await batchFleet({ batches: { maxBytes: 10 }, expectRejections: true });
  await start(1);
  await settled();
  expect((await rows())[5]).toMatchObject({ status: 'failed', reason: 'request_rejected' });
});

test('a follow-up sent during a batch reaches the model after its reply', async () => {
  const { fleet, claude, start, settled, held, rows } = await batchFleet({ batches: HELD });
  await start(1);
  const batch = await held();
  await fleet.send((await rows())[5].runId, 'And also this.');
  await batch.end();
  await until(() => claude.batches[1]);
  await settled();

  const { messages } = claude.batches[1].requests[0].body;
  expect(messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user']);
  expect(JSON.stringify(messages[2])).toContain('And also this.');
});

test('a deploy during a batch leaves its rows on the prompt and model that they began with', async () => {
  const tools = [spyTool('look', 'read')];
  const script = [callTool('look'), say('Done.')];
  const { fleet, claude, start, settled, held } = await batchFleet({
    agents: [agentWith(tools)],
    script,
    batches: HELD,
  });
  await start(3);
  const batch = await held();
  await fleet.workers[0].close();
  await fleet.startWorker({ agents: [agentWith(tools, { system: 'Be brief.', model: 'claude-sonnet-5-6' })] });
  await batch.end();

  expect((await settled()).rows.completed).toBe(8);
  const { model, system } = batch.requests[0].body;
  expect(claude.batches[1].requests[0].body).toMatchObject({ model, system });
});

test('a batch is polled after a second, and then less often, up to once a minute', async () => {
  const { start, held } = await batchFleet({ batches: HELD });
  await start(1);
  const { at, polls } = await held();
  await until(() => polls.length >= 2);
  expect(polls[0] - at).toBeGreaterThanOrEqual(1000);
  expect(polls[1] - polls[0]).toBeGreaterThanOrEqual(1500);
  expect(nextGapMs(50_000, false)).toBe(60_000);
});
