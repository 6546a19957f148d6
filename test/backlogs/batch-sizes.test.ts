import { callTool, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { agentWith, spyTool } from '../support/fleet.ts';
import { batchFleet, FIRST } from './batch-setup.ts';

test('large requests are spread over batches that a small heap can build', async () => {
  const source = { type: 'base64', media_type: 'image/png', data: `iVBORw0KGg${'A'.repeat(3_000_002)}` };
  const look = spyTool('look', 'read', () => [{ type: 'image', source }]);
  const script = ({ goal, step }) => (Number(goal) >= FIRST && step === 1 ? callTool('look') : say('Done.'));
  const { claude, start, settled, rows } = await batchFleet({ agents: [agentWith([look])], script, lockMs: 15_000 });
  await start(13);
  await settled();

  expect((await rows()).filter(({ status }) => status === 'completed')).toHaveLength(FIRST + 13);
  const bytes = claude.batches.map(({ requests }) => JSON.stringify(requests.map(({ body }) => body)).length);
  expect(Math.max(...bytes)).toBeLessThanOrEqual(32 * 1024 * 1024);
  expect(bytes.reduce((sum, each) => sum + each)).toBeGreaterThan(39_000_000);
});
