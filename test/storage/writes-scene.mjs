// The agents of format-1-writes.json. Each goal makes the writes of its name, and its run then fails.
import { randomUUID } from 'node:crypto';
import { defineAgent, defineTool, subagent } from 'stepherd';
import { callTool, say } from 'stepherd/testing';
import { z } from 'zod';

export class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  get cents() {
    return this.#cents;
  }
}

const INPUTS = {
  plain: z.object({ cents: z.number(), currency: z.string().default('usd') }),
  dated: z.object({ cents: z.number().transform((ms) => new Date(ms)) }),
  classy: z.object({ cents: z.number().transform((cents) => new Money(cents)) }),
  computed: z.object({ cents: z.number(), reference: z.string().default(randomUUID) }),
  own: z.object({ cents: z.number() }),
};
export const GOALS = [...Object.keys(INPUTS), 'child'];

export function agentOf(execute) {
  const tools = Object.entries(INPUTS).map(([name, input]) =>
    defineTool({
      name,
      description: 'Pays.',
      input,
      effect: 'once',
      key: name === 'own' ? () => 'ch_1' : undefined,
      execute: (given) => execute(name, given),
    }),
  );
  const model = 'claude-opus-5-6';
  const clerk = subagent(defineAgent({ name: 'clerk', model, tools }), { description: 'Pays for you.' });
  return defineAgent({ name: 'helper', model, tools: [...tools, clerk] });
}

/** A child is asked in other `words` after a restart, so that it is another run. */
export function turnsOf(goal, words) {
  if (goal.startsWith('Please')) return [callTool('classy', { cents: 100 }), say('Paid.')];
  return [goal === 'child' ? callTool('clerk', { goal: `Please ${words}` }) : callTool(goal, { cents: 100 })];
}
