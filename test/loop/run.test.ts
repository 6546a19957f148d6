import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';

test('a goal is carried through a read and a write to its answer', async () => {
  const lookUp = spyTool('look_up', 'read', () => ({ charges: ['ch_1', 'ch_2'] }));
  const refund = spyTool('refund', 'once', () => 'refunded');
  const fleet = await fleetOf({
    agents: [agentWith([lookUp, refund])],
    script: [callTool('look_up', {}), callTool('refund', { chargeId: 'ch_2' }), say('Refunded.')],
  });

  const run = await fleet.run('I was charged twice');

  expect(run).toMatchObject({ status: 'completed', reason: 'end_turn', output: 'Refunded.', steps: 3, toolErrors: 0 });
  expect(run.costUsd).toBeGreaterThan(0);
  expect(await fleet.calls(run.id)).toMatchObject([
    { tool: 'look_up', step: 1, result: { charges: ['ch_1', 'ch_2'] }, shown: '{"charges":["ch_1","ch_2"]}' },
    { tool: 'refund', step: 2, input: { chargeId: 'ch_2' }, result: 'refunded', error: null },
  ]);
});
