// The agents of format-1-writes.json. Each goal makes the writes of its name, and its run then fails.
// The run `approved` waits for a person instead.
import { randomUUID } from 'node:crypto';
import { defineAgent, defineTool, subagent } from 'stepherd';
import { callTool, say } from 'stepherd/testing';
import { z } from 'zod';

class Decimal {
  constructor(value) {
    this.value = value;
  }
  toJSON() {
    return `${this.value.toFixed(2)} USD`;
  }
}

export class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  get cents() {
    return this.#cents;
  }
}

const decimal = z.object({ cents: z.coerce.number().transform((n) => new Decimal(n)) });

const INPUTS = {
  plain: z.object({ cents: z.number(), currency: z.string().default('usd') }),
  dated: z.object({ cents: z.number().transform((ms) => new Date(ms)) }),
  classy: z.object({ cents: z.number().transform((cents) => new Money(cents)) }),
  computed: z.object({ cents: z.number(), reference: z.string().default(randomUUID) }),
  own: z.object({ cents: z.number() }),
  decimal,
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
  const approved = defineTool({
    name: 'approved',
    description: 'Pays when a person agrees.',
    input: decimal,
    effect: 'once',
    needsApproval: true,
    execute: (given) => execute('approved', given),
  });
  const model = 'claude-opus-5-6';
  const clerk = subagent(defineAgent({ name: 'clerk', model, tools }), { description: 'Pays for you.' });
  return defineAgent({ name: 'helper', model, tools: [...tools, clerk, approved] });
}

/** A child is asked in other `words` after a restart, so that it is another run. */
export function turnsOf(goal, words) {
  if (goal.startsWith('Please')) return [callTool('classy', { cents: 100 }), say('Paid.')];
  if (goal === 'decimal') return [callTool(goal, { cents: words === 'pay' ? 100 : 100.001 })];
  return [goal === 'child' ? callTool('clerk', { goal: `Please ${words}` }) : callTool(goal, { cents: 100 })];
}
