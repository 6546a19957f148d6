import { connect, startWorker, subagent } from 'stepherd';
import { callTools, say, startFakeClaude } from 'stepherd/testing';
import { expect, onTestFinished, test } from 'vitest';
import { agentWith, gate, spyTool } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { startNode } from '../support/topologies.ts';
import { onceBack, owned } from './setup.ts';

const logger = { debug() {}, info() {}, warn() {}, error() {} };

test.for([
  ['pay', {}],
  ['deputy', { goal: 'Help' }],
])('a step whose saved reply Redis has lost does not go on to %s, and is asked for again', async (call) => {
  const node = await owned(startNode());
  const { opened, open } = gate();
  const seen = { asked: 0, looked: 0, paid: [] };
  async function script({ goal, step }) {
    if (goal === 'Help' || step > 1) return say('Done.');
    // This snapshot has the claim, and not the reply.
    if (++seen.asked === 1) await node.admin.save();
    return callTools(['look', {}], call);
  }
  const claude = await owned(startFakeClaude({ script }));
  const agent = agentWith([
    spyTool('look', 'read', () => ++seen.looked && opened),
    spyTool('pay', 'once', (_input, { callId }) => seen.paid.push(callId)),
    subagent(agentWith([], { name: 'deputy' }), { description: 'Helps.' }),
  ]);
  const place = { redisUrl: node.url, logger };
  const worker = await startWorker({ agents: [agent], ...place, apiKey: 'any', baseUrl: claude.url });
  onTestFinished(() => worker.close({ graceMs: 0 }));
  const fleet = await owned(connect(place));

  await fleet.enqueue({ agent: 'helper', goal: 'Pay', id: 'a' });
  await until(() => seen.looked === 1);
  await node.stop();
  await node.start();
  open('ok');

  expect(await onceBack(() => fleet.wait('a', { until: 'ended' }))).toMatchObject({ status: 'completed', steps: 2 });
  expect(seen.asked).toBe(2);
  const { events } = await fleet.timeline('a');
  const made = events.find(({ step }) => step).step.calls[1];
  expect(seen.paid).toEqual(made.tool === 'pay' ? [made.callId] : []);
  expect((await fleet.list()).items).toHaveLength(made.tool === 'pay' ? 1 : 2);
});
