import { subagent } from 'stepherd';
import { callTool, callTools, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { march, tickets } from '../backlogs/rows.ts';
import { agentWith, fleetOf, spyTool } from '../support/fleet.ts';
import { readKeys, restore } from './keys.mjs';

test('a row whose run Redis has lost makes its writes, and those of its children, under the same keys', async () => {
  const keys = [];
  const charge = spyTool('charge', 'keyed', (_input, ctx) => keys.push(ctx.idempotencyKey));
  const child = agentWith([charge], { name: 'child' });
  const turns = { Part: callTool('charge', { by: 'child' }) };
  const script = ({ goal }) => [turns[goal] ?? callTools(['charge'], ['child', { goal: 'Part' }]), say('Done.')];
  const agents = [agentWith([charge, subagent(child, { description: 'Does a part.' })])];
  const fleet = await fleetOf({ agents, script, workers: 0 });
  await fleet.backlogs.start(march(tickets(2)));
  const unfed = { takenAt: Date.now(), keys: await readKeys(fleet.store.redis) };

  for (const _time of ['first', 'again']) {
    await fleet.store.redis.flushall();
    await restore(fleet.store.redis, unfed);
    const worker = await fleet.startWorker();
    await fleet.backlogs.wait('march');
    await worker.close();
  }

  expect(new Set(keys).size).toBe(4);
  expect(keys.slice(4).sort()).toEqual(keys.slice(0, 4).sort());
});
