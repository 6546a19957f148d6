// The agents and the script of the dump. A goal names what its run does first.
import { defineAgent, defineTool, subagent } from 'stepherd';
import { callTool, callTools, reply, say } from 'stepherd/testing';
import { z } from 'zod';

/** Over by the time that the dump is restored. */
export const HALF_AN_HOUR_MS = 1_800_000;
export const SUMMARY = 'So far, so good.';
const NEARLY_FULL = { input_tokens: 900_000 };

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
    tool('scan', 'read', { concurrency: 1 }),
    tool('nap', 'read', { execute: (_input, { sleep }) => sleep(HALF_AN_HOUR_MS) }),
  ];
  const agent = (name, tools, more) =>
    defineAgent({ name, model: 'claude-opus-5-6', system, tools, escalate: true, maxUsd: 100, ...more });
  return {
    helper: agent('helper', [...tools, subagent(agent('scout', []), { description: 'Scouts.' })]),
    later: agent('later', tools, { groupConcurrency: 1 }),
    deployed: agent('deployed', tools),
    withoutPay: agent(
      'deployed',
      tools.filter(({ name }) => name !== 'pay'),
    ),
  };
}

export function script({ goal, step, lastTurn, body }) {
  if (lastTurn) return say(SUMMARY);
  if (goal === 'overflow' && step === 1)
    return JSON.stringify(body).includes(SUMMARY) ? callTool('nap') : { ...callTool('look'), usage: NEARLY_FULL };
  if (goal === 'delegate' && step === 1)
    return callTools(['scout', { goal: 'ponder' }], ['scout', { goal: 'ponder more' }]);
  if (goal === 'refuse') return reply({ content: [], stopReason: 'refusal' });
  if (goal === 'escalate') return callTool(goal, { reason: 'It is unclear.', unresolved: 'All of it.' });
  const calls = step === 1 && ['look', 'refund', 'pay', 'mail', 'ship', 'scan', 'nap'].includes(goal);
  return calls ? callTool(goal) : say('Done.');
}

/** The waits of rows and children, whose ids are not ours to choose. */
export const OTHER_WAITS = ['paused', 'budget', 'batch', 'cap_in_use'];

/** Each run's id is its state. */
export const STATES = {
  queued: ['queued', null],
  'mid-step': ['running', null],
  approval: ['waiting', 'approval'],
  outcome_unknown: ['waiting', 'outcome_unknown'],
  key_in_use: ['waiting', 'key_in_use'],
  retry: ['waiting', 'retry'],
  tool_limit: ['waiting', 'tool_limit'],
  tool_elsewhere: ['waiting', 'tool_elsewhere'],
  children: ['waiting', 'children'],
  delayed: ['waiting', 'delayed'],
  sleep: ['waiting', 'sleep'],
  summarised: ['waiting', 'sleep'],
  'first-of-group': ['queued', null],
  'in-line': ['queued', null],
  completed: ['completed', 'end_turn'],
  escalated: ['escalated', 'escalation'],
  refused: ['refused', 'refusal'],
  failed: ['failed', 'request_rejected'],
  cancelled: ['cancelled', 'cancelled'],
};
