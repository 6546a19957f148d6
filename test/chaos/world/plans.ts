// A goal is a name and a plan: one move for each step. To exercise a new feature, add a move here and its tool
// to worker/agents.mjs. Every call carries `n`, its step, so that the ledger can tell one effect from another.
import { callTool, callTools, fail, reply, say } from 'stepherd/testing';

export const NAP_MS = 200;
const TOO_LONG = fail(400, { message: 'prompt is too long: 1000001 tokens > 1000000 maximum' });
export const RELAYS = ['mailer', 'texter'];
const CHILD_PLANS = [['sign'], ['look', 'signLarge']];

/** `share` is how often a move is chosen. One with none is only used by a child or a fault. */
const MOVES = {
  look: { share: 32, turn: ({ n }) => callTool('look', { n }) },
  note: { share: 8, turn: ({ n, version }) => callTool('note', version % 2 ? { n, why: 'asked' } : { n }) },
  legacy: { share: 4, turn: ({ n, version }) => callTool(version % 2 ? 'look' : 'legacy', { n }) },
  charge: { share: 8, turn: ({ n }) => callTool('charge', { n }) },
  pay: { share: 8, turn: ({ n }) => callTool('pay', { n }) },
  payLarge: { share: 4, turn: ({ n }) => callTool('pay', { n, large: true }) },
  // Neighbouring runs ask for the same refund.
  refund: { share: 4, turn: ({ n, name }) => callTool('refund', { n, order: name.slice(0, -1) }) },
  several: { share: 4, turn: ({ n }) => callTools(['look', { n }], ['charge', { n }], ['pay', { n }]) },
  delegate: {
    share: 1,
    turn: ({ n, name }) => callTools(...childGoals(name, n).map((goal) => ['deputy', { goal }])),
  },
  // Too long, unless the transcript starts here.
  overflow: { share: 1, turn: ({ n, first }) => (n === first ? callTool('look', { n }) : TOO_LONG) },
  nap: { share: 1, turn: ({ n }) => callTool('nap', { n, ms: NAP_MS }) },
  // The payment goes through and its answer is lost. The retry is refused for lack of funds.
  chargeAndReset: { share: 1, turn: ({ n }) => callTool('charge', { n, mishap: 'reset' }) },
  // In doubt twice, and it happens only the second time, so a stale "it did not happen" would pay again.
  payInDoubt: { share: 1, turn: ({ n }) => callTool('pay', { n, mishap: 'doubt' }) },
  // Its schema makes a class of `n`, which JSON shows as {}.
  wire: { share: 2, turn: ({ n }) => callTool('wire', { n }) },
  // Its schema adds a random default.
  stampTwice: { share: 2, turn: ({ n }) => callTools(['stamp', { n }], ['stamp', { n }]) },
  // Two sub-agents, whose different tools have one name and get one input.
  relay: {
    share: 1,
    turn: ({ n, name }) => callTools(...RELAYS.map((to) => [to, { goal: goalOf(`${name}/${n}/${to}`, ['send']) }])),
  },
  // As some gateways send a call.
  payAndEndTurn: {
    share: 2,
    turn: ({ n }) =>
      reply({
        content: [
          { type: 'text', text: 'I am paying that now.' },
          { type: 'tool_use', name: 'pay', input: { n } },
        ],
        stopReason: 'end_turn',
      }),
  },

  // Without `by`, a tree would take this for its other payments of the same `n`, and make only one.
  sign: { turn: ({ n, name }) => callTool('pay', { n, by: name }) },
  signLarge: { turn: ({ n, name }) => callTool('pay', { n, by: name, large: true }) },
  send: { turn: ({ n, name }) => callTool('send', { n, about: name.replace(/\/\w+$/, '') }) },
  post: { turn: ({ n, name }) => callTool('post', { n, by: name }) },
  handOver: { turn: ({ n, name }) => callTool('deputy', { goal: goalOf(`${name}/${n}/post`, ['post']) }) },

  hang: { turn: ({ n }) => callTools(['look', { n, misdeed: 'hang' }], ['pay', { n, misdeed: 'hang' }]) },
  block: { turn: ({ n }) => callTool('pay', { n, misdeed: 'block' }) },
  throw: { turn: ({ n }) => callTool('charge', { n, misdeed: 'throw' }) },
  reject: { turn: ({ n }) => callTool('pay', { n, misdeed: 'reject' }) },
  spin: { turn: () => callTool('ping', { n: 0 }) },
  forbidden: { turn: () => fail(403) },
  poison: { turn: ({ n }) => callTool('look', { n, misdeed: 'die' }) },
};

export const RARE_MOVES = Object.keys(MOVES).filter((move) => MOVES[move].share <= 2);

export function drawPlan({ below, weighted }) {
  return Array.from({ length: 3 + below(7) }, () => weighted(Object.keys(MOVES), (move) => MOVES[move].share ?? 0));
}

/** The last step is the answer. */
export const stepsOf = (plan) => plan.length + 1;
export const goalOf = (name, plan) => [name, ...plan].join(' ');
export const stepsWith = (move, plan) => plan.flatMap((other, index) => (other === move ? index + 1 : []));

/** The steps of a run and of its children. */
export const workOf = (plan) =>
  stepsOf(plan) +
  stepsWith('relay', plan).length * RELAYS.length * stepsOf(['send']) +
  stepsWith('delegate', plan).length * CHILD_PLANS.reduce((sum, child) => sum + stepsOf(child), 0);

export function readGoal(goal) {
  const [name, ...plan] = goal.split(' ');
  return { name, plan };
}

/** What the run `name` delegates at step `n`. */
export function childGoals(name, n) {
  return CHILD_PLANS.map((plan, index) => goalOf(`${name}/${n}/${index}`, plan));
}

export function nextTurn({ goal, step, body }) {
  const { name, plan } = readGoal(goal);
  // `step` starts again after a summary, so the summary says where the plan had got to.
  const first = Number(/Resume at step (\d+)/.exec(JSON.stringify(body.messages))?.[1] ?? 1);
  const n = first + step - 1;
  if (body.tool_choice?.type === 'none') return say(`Resume at step ${n}.`);
  const version = Number(/Version (\d+)/.exec(JSON.stringify(body.system))[1]);
  // The model never gets past this move.
  const move = plan.slice(0, n).includes('spin') ? 'spin' : plan[n - 1];
  return move ? MOVES[move].turn({ n, first, name, version }) : say(`Done: ${name}`);
}
