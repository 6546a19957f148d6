import { setTimeout as sleep } from 'node:timers/promises';
import { readGoal } from '../world/plans.ts';
import { EFFECT_CHECKS } from './effects.ts';
import { leftOvers } from './left-overs.ts';
import { LONG_RUN_CHECKS } from './long-runs.ts';
import { MONEY_CHECKS } from './money.ts';
import { PROMISE_CHECKS } from './promises.ts';
import { RUN_CHECKS } from './runs.ts';

/** Each takes the evidence, and gives what breaks it. */
const CHECKS = {
  ...PROMISE_CHECKS,
  ...RUN_CHECKS,
  ...LONG_RUN_CHECKS,
  ...EFFECT_CHECKS,
  ...MONEY_CHECKS,
  'every request was valid': ({ model }) => model.claude.rejected,
  "every end was told by a webhook, but for a child's": ({ runs, receiver }) =>
    runs
      .filter(({ id, status, parentId }) => receiver.ended.get(id) !== (parentId ? undefined : status))
      .map(({ id }) => id),
  'no worker died by itself': ({ workers, ledger }) => {
    const meant = new Set(ledger.read('dying').map(({ pid }) => pid));
    return workers.all
      .filter(
        ({ exit, pid, endedBy }) => exit && !meant.has(pid) && endedBy !== 'SIGKILL' && !(endedBy && exit.code === 0),
      )
      .map(({ exit, stderr }) => ({ ...exit, stderr }));
  },
  'no job, reservation or key is left over': ({ left }) => left,
};

const MOST_SETTLING_MS = 45_000;

export async function check(world, backlog) {
  // The last webhooks are still on their way, and a dead worker's jobs come back when their locks expire.
  const deadline = Date.now() + MOST_SETTLING_MS;
  let left = await leftOvers(world);
  for (; left.length > 0 && Date.now() < deadline; left = await leftOvers(world)) await sleep(500);

  const runs = await readRuns(world);
  const evidence = { ...world, backlog, runs, left };
  const checks = {};
  for (const [name, violations] of Object.entries(CHECKS)) checks[name] = await violations(evidence);

  const calls = runs.flatMap((run) => run.calls);
  return {
    checks,
    steps: runs.reduce((sum, run) => sum + run.steps, 0),
    outcomes: tally(runs.map(({ status, reason }) => `${status} (${reason})`)),
    figures: {
      'worker processes': world.workers.all.length,
      children: runs.filter(({ parentId }) => parentId).length,
      summaries: runs.flatMap(({ replies }) => replies).filter(({ summary }) => summary).length,
      sleeps: runs.flatMap(({ events }) => events).filter(({ reason }) => reason === 'sleep').length,
      'once effects': world.ledger.read('once').length,
      'keyed attempts': world.ledger.read('keyed').length,
      "raises of the backlog's cap": backlog.raises,
      ...tally(calls.flatMap(({ decisions }) => decisions.map(({ kind }) => `decisions: ${kind}`)).sort()),
      ...tally(calls.flatMap(({ error }) => (error ? `call errors: ${error.code}` : [])).sort()),
    },
  };
}

/** Every run that the fleet lists, with its goal's `name` and `plan`, `events`, `replies`, `calls` and `childRuns`. */
async function readRuns({ fleet, accepted }) {
  async function read(run) {
    const { events, open } = await fleet.timeline(run.id);
    const replies = [...events.flatMap(({ step }) => step ?? []), ...(open ? [open] : [])];
    const goal = run.parentId ? readGoal(events.find(({ type }) => type === 'goal').goal) : accepted.get(run.id);
    return { ...run, ...goal, childRuns: [], events, replies, calls: replies.flatMap(({ calls }) => calls) };
  }
  const runs = [];
  for (let page = {}; page.cursor !== null; ) {
    page = await fleet.list({ limit: 100, cursor: page.cursor });
    runs.push(...(await Promise.all(page.items.map(read))));
  }
  const byId = new Map(runs.map((run) => [run.id, run]));
  for (const run of runs) byId.get(run.parentId)?.childRuns.push(run);
  return runs;
}

function tally(names) {
  const counts = {};
  for (const name of names) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}
