import { ToolError } from 'stepherd';
import { callTool, reply, say } from 'stepherd/testing';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { agentWith, fleetOf, gate, spyTool } from '../support/fleet.ts';

const script = [callTool('pay', { amount: 5 }), say('Paid.')];

test('a person sees the input that will run, with its defaults, and that one runs', async () => {
  const input = z.object({ cents: z.int().default(50_000), reference: z.string().default(() => crypto.randomUUID()) });
  const pay = spyTool('pay', 'once', undefined, { input, needsApproval: true });
  const fleet = await fleetOf({ agents: [agentWith([pay])], script });

  const { id, pending } = await fleet.run('Pay.');
  await fleet.approve(id, pending[0].callId);
  await fleet.wait(id);

  expect(pending[0].input).toEqual({ cents: 50_000, reference: expect.any(String) });
  expect(pay.execute.mock.calls.map(([given]) => given)).toEqual([pending[0].input]);
});

test('"it did not happen" is not believed of an attempt that is still running', async () => {
  const slow = gate();
  const pay = spyTool('pay', 'once', () => slow.opened, { timeoutMs: 20, reconcile: () => ({ happened: false }) });
  const fleet = await fleetOf({ agents: [agentWith([pay])], script });

  const { id, reason } = await fleet.run('Pay.');
  slow.open('paid');

  expect(reason).toBe('outcome_unknown');
  expect(await fleet.wait(id, { until: 'ended' })).toMatchObject({ status: 'completed' });
  expect(pay.execute).toHaveBeenCalledOnce();
});

test('a restart keeps a follow-up that the model has not answered', async () => {
  const prepare = vi.fn(() => Promise.reject(new ToolError('down', 'The directory is down.')));
  const fleet = await fleetOf({ agents: [agentWith([], { prepare })], script: [say('Done.')] });
  const { id } = await fleet.run('Help.');
  await fleet.send(id, 'It is urgent.');
  await fleet.wait(id);

  prepare.mockResolvedValue('Help cus_1.');
  await fleet.redrive(id, { restart: true });
  await fleet.wait(id);

  expect(fleet.claude.requests[0].body.messages.map(({ content }) => content[0].text)).toEqual([
    'Help cus_1.',
    'It is urgent.',
  ]);
});

test('a follow-up reaches a run that was refused in the middle of a turn', async () => {
  const paused = reply({ content: 'Looking.', stopReason: 'pause_turn' });
  const fleet = await fleetOf({
    agents: [agentWith()],
    script: [paused, reply({ content: [], stopReason: 'refusal' })],
  });
  const { id } = await fleet.run('Help.');

  fleet.claude.script([say('Done.')]);
  await fleet.send(id, 'Only the public part.');

  expect(await fleet.wait(id)).toMatchObject({ status: 'completed', unread: 0 });
  expect(JSON.stringify(fleet.claude.requests.at(-1).body)).toContain('Only the public part.');
});
