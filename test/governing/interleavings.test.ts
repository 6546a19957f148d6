// SEEDS=1,2,3 tries others. A seed fixes the choices but not the timing, so a failure may take a few tries to recur.
import { expect, test } from 'vitest';
import { hasEnded } from '../../src/run/run.ts';
import { until } from '../support/processes.ts';
import { ACTIONS, answer } from './interleavings/actions.ts';
import { INVARIANTS } from './interleavings/invariants.ts';
import { World } from './interleavings/world.ts';

const SEEDS = (process.env.SEEDS ?? '2027').split(',').map(Number);
const STORM_LIMIT_MS = 240_000;

/** The storm lasts until all of these have happened this often, so a slow machine tests no less. */
const QUOTAS = {
  ...Object.fromEntries(Object.keys(ACTIONS).map((name) => [name, 5])),
  crash: 120,
  'crash before an effect': 3,
  'crash after an effect': 3,
  'lost connection': 10,
  'resolved as happened': 3,
  'resolved as not happened': 3,
  'cancel of a running run': 3,
  'send to a running run': 3,
  'send to an ended run': 3,
  'effect of pay': 10,
  'effect of email': 10,
  'effect of poll': 5,
  'step of a child': 20,
  'step after a summary': 5,
};

test.for(SEEDS)(
  'runs keep their promises however steps, crashes and people interleave (seed %i)',
  { timeout: 2 * STORM_LIMIT_MS },
  async (seed) => {
    const world = await World.start(seed);

    await storm(world);
    world.stormy = false;
    await finishRuns(world);
    await readLastMessages(world);

    for (const [name, holds] of Object.entries(INVARIANTS)) expect.soft(await holds(world), name).toEqual([]);
    expect(unmetQuotas(world)).toEqual([]);
    if (process.env.SEEDS) console.log(seed, world.tally);
  },
);

async function storm(world) {
  const deadline = Date.now() + STORM_LIMIT_MS;
  while (unmetQuotas(world).length > 0 && Date.now() < deadline) {
    const [name, { suits, act }] = world.people.weighted(Object.entries(ACTIONS), ([, { weight }]) => weight);
    const run = suits && world.people.pick((await world.recentRuns()).filter(suits));
    if ((run || !suits) && (await act(world, run)) !== false) world.count(name);
    await world.people.dawdle(8);
  }
}

function unmetQuotas({ tally }) {
  return Object.keys(QUOTAS).filter((name) => (tally[name] ?? 0) < QUOTAS[name]);
}

/** Only questions are answered here: a run that has lost its wake-up gets no other. */
async function finishRuns(world) {
  const unfinished = async () => {
    const runs = await world.allRuns();
    // A failed run too, whose children work on.
    for (const run of runs) await answer(world, run);
    return [...runs, ...(await world.allChildren())].filter((run) => !hasEnded(run));
  };
  await expect.poll(unfinished, { message: 'every run ends, or waits for a stated reason' }).toEqual([]);
}

/** A run that was cancelled, or failed, keeps its unread messages for the next follow-up. No other may have any. */
async function readLastMessages(world) {
  const runs = await world.allRuns();
  expect(runs.filter(({ status, unread }) => unread > 0 && status !== 'cancelled' && status !== 'failed')).toEqual([]);
  for (const { id } of runs) await world.send(id);
  await until(async () => (await world.allRuns()).every(hasEnded));
}
