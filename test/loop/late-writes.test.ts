import { ToolError } from 'stepherd';
import { callTool, fail, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';

const script = [callTool('pay', {}), say('Paid.')];
const paidOnAbort = (_input, { signal }) =>
  new Promise((resolve) => signal.addEventListener('abort', () => resolve('paid')));

test.each(['keyed', 'once'])('a %s write that succeeds just as it times out lets the run go on', async (effect) => {
  const pay = spyTool('pay', effect, paidOnAbort, { timeoutMs: 20 });
  const fleet = await fleetOf({ agents: [agentWith([pay])], script });

  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Pay.' });

  expect(await fleet.wait(id, { until: 'ended' })).toMatchObject({ status: 'completed', toolErrors: 0 });
  expect(await fleet.calls(id)).toMatchObject([{ result: 'paid' }]);
});

test('a refusal of the retry is not taken to mean that the first attempt, still running, did nothing', async () => {
  const first = gate();
  const pay = spyTool('pay', 'keyed', () => Promise.reject(new ToolError('conflict', 'In progress.')), {
    timeoutMs: 20,
  });
  pay.execute.mockImplementationOnce(() => first.opened);
  const fleet = await fleetOf({ agents: [agentWith([pay])], script });

  const { id, reason } = await fleet.run('Pay.');
  first.open('paid');

  expect(reason).toBe('outcome_unknown');
  expect(await fleet.wait(id, { until: 'ended' })).toMatchObject({ status: 'completed', toolErrors: 0 });
});

test("a run whose frozen model is closed to the key moves to its agent's, and holds nothing up", async () => {
  const look = spyTool('look', 'read', () => fleet.pause());
  const fleet = await fleetOf({
    agents: [agentWith([look], { model: 'claude-opus-5-5' })],
    script: [callTool('look')],
  });
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'Look.' });
  await expect.poll(async () => (await fleet.timeline(id)).events.some(({ type }) => type === 'step')).toBe(true);
  await fleet.workers[0].close();

  fleet.claude.script(() => say('Done.'));
  fleet.claude.outage(fail(403), { model: 'claude-opus-5-5' });
  await fleet.startWorker({ agents: [agentWith([look])] });
  await fleet.resume();

  expect(await fleet.wait(id)).toMatchObject({ status: 'completed' });
});
