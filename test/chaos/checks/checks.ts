import { setTimeout as sleep } from 'node:timers/promises';
import { EFFECT_CHECKS } from './effects.ts';
import { leftOvers } from './left-overs.ts';
import { MONEY_CHECKS } from './money.ts';
import { RUN_CHECKS } from './runs.ts';

/** Each takes the evidence, and gives what breaks it. */
const CHECKS = {
  ...RUN_CHECKS,
  ...EFFECT_CHECKS,
  ...MONEY_CHECKS,
  'every request was valid': ({ model }) => model.claude.rejected,
  'every end was told by a webhook': ({ runs, receiver }) =>
    runs.filter(({ id, status }) => receiver.ended.get(id) !== status).map(({ id }) => id),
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
      'once effects': world.ledger.read('once').length,
      'keyed attempts': world.ledger.read('keyed').length,
      "raises of the backlog's cap": backlog.raises,
      ...tally(calls.flatMap(({ decisions }) => decisions.map(({ kind }) => `decisions: ${kind}`)).sort()),
      ...tally(calls.flatMap(({ error }) => (error ? `call errors: ${error.code}` : [])).sort()),
    },
  };
}

/** Every run that the fleet lists, with its goal's `name` and `plan`, its `events`, and their `replies` and `calls`. */
async function readRuns({ fleet, accepted }) {
  async function read(run) {
    const { events, open } = await fleet.timeline(run.id);
    const replies = [...events.flatMap(({ step }) => step ?? []), ...(open ? [open] : [])];
    return { ...run, ...accepted.get(run.id), events, replies, calls: replies.flatMap(({ calls }) => calls) };
  }
  const runs = [];
  for (let page = {}; page.cursor !== null; ) {
    page = await fleet.list({ limit: 100, cursor: page.cursor });
    runs.push(...(await Promise.all(page.items.map(read))));
  }
  return runs;
}

function tally(names) {
  const counts = {};
  for (const name of names) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}
