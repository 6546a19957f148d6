// A goal's first word says what the scripted model does with it, and the number after it says how much.
import { defineAgent, defineTool, subagent } from 'stepherd';
import { callTool, callTools, fail, say } from 'stepherd/testing';
import { z } from 'zod';

export const agentName = (index) => `agent-${index}`;

/** The first can hand goals to the second. */
export function defineAgents(count, first = 0) {
  const define = (index, more = []) =>
    defineAgent({
      name: agentName(first + index),
      model: 'claude-opus-5-6',
      system: `You are clerk ${index}. ${'Settle invoices with care. '.repeat(150)}`,
      tools: [look, pay, file, ...more],
      maxSteps: 1000,
      maxUsd: 10_000,
    });
  const others = Array.from({ length: count - 1 }, (_, index) => define(index + 1));
  const helpers = others.slice(0, 1).map((agent) => subagent(agent, { description: 'Settles one invoice.' }));
  return [define(0, helpers), ...others];
}

const look = defineTool({
  name: 'look',
  description: 'Looks an invoice up.',
  input: z.object({ invoice: z.int(), bytes: z.int() }),
  effect: 'read',
  execute: ({ invoice, bytes }) => ({ invoice, notes: 'paid '.repeat(bytes / 5) }),
  toModel: ({ invoice, notes }) => ({ invoice, notes: notes.slice(0, 200) }),
});

const pay = defineTool({
  name: 'pay',
  description: 'Pays the invoice.',
  input: z.object({}),
  effect: 'once',
  needsApproval: true,
  execute: () => 'paid',
});

const file = defineTool({
  name: 'file',
  description: 'Files a report, which is the answer.',
  input: z.object({ bytes: z.int() }),
  effect: 'keyed',
  ends: true,
  execute: ({ bytes }) => 'paid '.repeat(bytes / 5),
});

export function script({ goal, step }) {
  const [kind, size] = goal.split(' ', 2);
  const [count, done] = [Number(size), say('The invoice is settled.')];
  const lookUp = (invoice, bytes = 100) => ['look', { invoice, bytes }];
  const many = (call) => callTools(...Array.from({ length: count }, (_, index) => call(index)));
  switch (kind) {
    case 'fail':
      return fail(400);
    case 'pay':
      return step === 1 ? callTool('pay') : done;
    case 'calls':
      return step === 1 ? many(lookUp) : done;
    case 'steps':
      return step < count ? callTools(lookUp(step, 200_000)) : done;
    case 'bytes':
      return step === 1 ? callTools(lookUp(1, count)) : done;
    case 'file':
      return callTool('file', { bytes: count });
    case 'helpers':
      // Four rounds of sub-agents, the last of which all wait for a person.
      return many((index) => [agentName(1), { goal: `${step < 4 ? 'answer' : 'pay'} ${step * count + index}` }]);
    case 'look':
      return step === 1 ? callTools(lookUp(1)) : done;
    default:
      return done;
  }
}
