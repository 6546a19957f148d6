// The agents and the script of the dump. A goal names what its run does first.
import { defineAgent, defineTool } from 'stepherd';
import { callTool, reply, say } from 'stepherd/testing';
import { z } from 'zod';

export function agentsOf(execute, system = 'Help the customer.') {
  const tool = (name, effect, more) =>
    defineTool({
      name,
      description: `Does ${name}.`,
      input: z.object({}),
      effect,
      timeoutMs: 600_000,
      execute: (_input, { runId }) => execute(name, runId),
      ...more,
    });
  const tools = [
    tool('look', 'read'),
    tool('refund', 'keyed', { key: () => 'ch_1' }),
    tool('pay', 'once', { needsApproval: true }),
    tool('mail', 'once'),
    tool('ship', 'once', { key: () => 'order_1' }),
  ];
  return ['helper', 'later'].map((name) =>
    defineAgent({ name, model: 'claude-opus-5-6', system, tools, escalate: true }),
  );
}

export function script({ goal, step }) {
  if (goal === 'refuse') return reply({ content: [], stopReason: 'refusal' });
  if (goal === 'escalate') return callTool(goal, { reason: 'It is unclear.', unresolved: 'All of it.' });
  const calls = step === 1 && ['look', 'refund', 'pay', 'mail', 'ship'].includes(goal);
  return calls ? callTool(goal) : say('Done.');
}

/** Each run's id is its state. */
export const STATES = {
  queued: ['queued', null],
  'mid-step': ['running', null],
  approval: ['waiting', 'approval'],
  outcome_unknown: ['waiting', 'outcome_unknown'],
  key_in_use: ['waiting', 'key_in_use'],
  retry: ['waiting', 'retry'],
  completed: ['completed', 'end_turn'],
  escalated: ['escalated', 'escalation'],
  refused: ['refused', 'refusal'],
  failed: ['failed', 'request_rejected'],
  cancelled: ['cancelled', 'cancelled'],
};
