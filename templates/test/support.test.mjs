import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createJiti } from 'jiti';
import { callTool, say, startTestFleet } from 'stepherd/testing';

// jiti loads TypeScript on any version of Node, as it does for `stepherd worker`.
const { default: support } = await createJiti(import.meta.url).import('../jobs/support.ts');

test('support looks an order up before it answers', async (t) => {
  const script = [callTool('get_order', { orderId: 'A-17' }), say('It arrives on Thursday.')];
  const fleet = await startTestFleet({ agents: [support], script });
  t.after(() => fleet.close());

  const run = await fleet.run('Where is order A-17?');
  const [call] = await fleet.calls(run.id);
  assert.equal(run.status, 'completed');
  assert.deepEqual(call.result, { status: 'shipped', arrives: 'Thursday' });
});
