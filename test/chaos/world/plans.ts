// A goal is a name and a plan: one move for each step. To exercise a new feature, add a move here and its tool
// to worker/agents.mjs. Every call carries `n`, its step, so that the ledger can tell one effect from another.
import { callTool, callTools, say } from 'stepherd/testing';

/** `share` is how often a move is chosen. One with none is only used by a fault. */
const MOVES = {
  look: { share: 8, turn: ({ n }) => callTool('look', { n }) },
  note: { share: 2, turn: ({ n, version }) => callTool('note', version % 2 ? { n, why: 'asked' } : { n }) },
  legacy: { share: 1, turn: ({ n, version }) => callTool(version % 2 ? 'look' : 'legacy', { n }) },
  charge: { share: 2, turn: ({ n }) => callTool('charge', { n }) },
  pay: { share: 2, turn: ({ n }) => callTool('pay', { n }) },
  payLarge: { share: 1, turn: ({ n }) => callTool('pay', { n, large: true }) },
  // Neighbouring runs ask for the same refund.
  refund: { share: 1, turn: ({ n, name }) => callTool('refund', { n, order: name.slice(0, -1) }) },
  several: { share: 1, turn: ({ n }) => callTools(['look', { n }], ['charge', { n }], ['pay', { n }]) },

  hang: { turn: ({ n }) => callTools(['look', { n, misdeed: 'hang' }], ['pay', { n, misdeed: 'hang' }]) },
  block: { turn: ({ n }) => callTool('pay', { n, misdeed: 'block' }) },
  throw: { turn: ({ n }) => callTool('charge', { n, misdeed: 'throw' }) },
  poison: { turn: ({ n }) => callTool('look', { n, misdeed: 'die' }) },
};

export function drawPlan({ below, weighted }) {
  return Array.from({ length: 3 + below(7) }, () => weighted(Object.keys(MOVES), (move) => MOVES[move].share ?? 0));
}

/** The last step is the answer. */
export const stepsOf = (plan) => plan.length + 1;
export const goalOf = (name, plan) => [name, ...plan].join(' ');
export const nameOf = (goal) => goal.split(' ', 1)[0];

export function nextTurn({ goal, step, body }) {
  const [name, ...plan] = goal.split(' ');
  const version = Number(/Version (\d+)/.exec(JSON.stringify(body.system))[1]);
  return step > plan.length ? say(`Done: ${name}`) : MOVES[plan[step - 1]].turn({ n: step, name, version });
}
