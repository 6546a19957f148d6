// The agent, the services behind its tools, and the model. A new tool needs only a line in TOOLS.
import { defineTool, subagent, ToolError } from 'stepherd';
import { callTools, fail, reply, say, slow } from 'stepherd/testing';
import { z } from 'zod';
import { agentWith } from '../../support/fleet.ts';

/** Each takes `{ n }`. There are few `inputs`, so that the model often asks for the same write again. */
export const TOOLS = {
  look: { effect: 'read', inputs: 100 },
  poll: { effect: 'read', inputs: 2, sleeps: true },
  tag: { effect: 'idempotent', inputs: 4, needsApproval: ({ n }) => n === 0 },
  charge: { effect: 'keyed', inputs: 4, needsApproval: ({ n }) => n === 0 },
  email: { effect: 'once', inputs: 4 },
  pay: { effect: 'once', inputs: 4, needsApproval: () => true },
  wire: { effect: 'once', inputs: 4, needsApproval: ({ n }) => n < 2, approvalTimeoutMs: 300 },
  ship: { effect: 'once', inputs: 4, reconciles: true },
  refund: { effect: 'once', inputs: 25, key: ({ n }) => `charge-${n}` },
};

/** What makes two calls the same write. Worked out here, so that a fault in the fleet's own keys would show. */
export function keyOf(tool, input, rootId) {
  return `${tool} ${TOOLS[tool].key?.(input) ?? `${rootId} ${input.n}`}`;
}

/** What the service would tell someone who asked. It has no answer while a request is on its way. */
export function truthOf({ effects, inFlight }, key) {
  if (inFlight.includes(key)) return undefined;
  return effects.some((effect) => effect.key === key) ? { happened: true, result: 'done' } : { happened: false };
}

export function agentFor(world, life) {
  const tools = Object.entries(TOOLS).map(([name, { inputs: _inputs, reconciles, sleeps: _sleeps, ...definition }]) => {
    const reconcile = (input, { context }) =>
      world.faults.oneIn(3) ? undefined : truthOf(world, keyOf(name, input, context.root));
    return defineTool({
      name,
      description: `Does ${name}.`,
      input: z.object({ n: z.int() }),
      execute: (input, ctx) => serve(world, life, name, input, ctx),
      ...definition,
      ...(reconciles && { reconcile }),
    });
  });
  const scout = agentWith(tools, { name: 'scout', maxSteps: 2, escalate: true });
  return agentWith([subagent(scout, { description: 'Scouts.' }), ...tools], { maxSteps: 5, escalate: true });
}

async function serve(world, life, tool, input, { context, callId, sleep }) {
  const key = keyOf(tool, input, context.root);
  if (TOOLS[tool].sleeps) sleep(world.faults.below(100));
  const mayFail = (when) => {
    if (world.stormy && life.isAlive && world.faults.oneIn(12)) {
      world.count(`crash ${when} an effect`);
      life.crash();
    }
    // A dead process does nothing more. Redis never hears of this error.
    if (!life.isAlive) throw new ToolError('dead', 'This worker has crashed.');
    if (world.stormy && world.faults.oneIn(10)) throw new Error('The service hung up.');
  };

  world.inFlight.push(key);
  try {
    await world.faults.dawdle(15);
    mayFail('before');
    if (world.faults.oneIn(15)) throw new ToolError('declined', 'The service declined.');
    world.effects.push({ tool, key, callId, input, approved: world.approvals.has(callId) });
    world.count(`effect of ${tool}`);
    await world.faults.dawdle(15);
    mayFail('after');
    return 'done';
  } finally {
    world.inFlight.splice(world.inFlight.indexOf(key), 1);
  }
}

export function script(world) {
  const { below, pick, weighted } = world.model;
  const call = () => {
    const [name, { inputs }] = pick(Object.entries(TOOLS));
    return [name, { n: below(inputs) }];
  };
  const child = () => ['scout', { goal: `part ${below(3)}` }];
  const turns = [
    [4, () => callTools(child(), pick([child, call])(), pick([child, call])())],
    [4, () => fail(400, { message: 'prompt is too long' })],
    [24, () => callTools(...Array.from({ length: 1 + below(3) }, call))],
    [5, () => say('Done.')],
    [3, () => fail(400)],
    [1, () => callTools(call(), ['escalate', { reason: 'Unsure.', unresolved: 'All of it.' }], call())],
    [1, () => reply({ content: 'Still looking.', stopReason: 'pause_turn' })],
    [1, () => reply({ content: 'This is cut', stopReason: 'max_tokens' })],
    [1, () => reply({ content: 'No.', stopReason: 'refusal' })],
  ];
  return ({ body, goal }) => {
    if (goal.startsWith('part')) world.count('step of a child');
    if (body.messages[1]?.content[0].text?.startsWith('Your summary')) world.count('step after a summary');
    return world.stormy ? slow(weighted(turns, ([weight]) => weight)[1](), below(20)) : say('Done.');
  };
}
