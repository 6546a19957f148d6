import { setTimeout as sleep } from 'node:timers/promises';
import { check } from './checks/checks.ts';
import { injectFaults } from './faults/faults.ts';
import { approveCalls, resolveCalls } from './world/people.ts';
import { Backlog, produceGoals } from './world/producers.ts';
import { openWorld } from './world/world.ts';

const BACKLOG_SHARE = 0.25;
const STUCK_AFTER_MS = 90_000;
const PROGRESS_EVERY_MS = 15_000;

/** Works through `steps` steps under `faults` faults, lets the fleet finish, and checks what it did. */
export async function runCampaign({ seed, steps, faults, kinds, fence, confirm }) {
  const started = Date.now();
  const world = await openWorld({ seed, fence, confirm });
  const injected = Object.fromEntries(Object.keys(kinds).map((kind) => [kind, 0]));
  const running = new Set();
  const progress = setInterval(() => {
    const count = Object.values(injected).reduce((sum, times) => sum + times);
    const seconds = Math.round((Date.now() - started) / 1000);
    const now = [...running].map(({ kind }) => kind).join(', ') || 'none';
    console.error(`${seconds} s: ${world.model.replies} replies, ${count} faults; under way: ${now}`);
  }, PROGRESS_EVERY_MS);

  try {
    const backlog = await Backlog.start(world, steps * BACKLOG_SHARE);
    const people = Promise.all([approveCalls(world), resolveCalls(world), backlog.raiseCapWhenSpent()]);
    const storm = injectFaults(world, { kinds, faults, steps, injected, running });
    const work = Promise.all([storm, produceGoals(world, steps, storm)]).then(() =>
      world.until(async () => (await backlog.hasFinished()) && (await world.unfinishedRuns()) === 0),
    );
    await Promise.race([work, people, stuck(world)]);
    const findings = await check(world, backlog);
    return { seed, injected, ...findings, seconds: (Date.now() - started) / 1000 };
  } finally {
    clearInterval(progress);
    await world.close();
  }
}

/** Resolves when the model has not been asked for a long time. The checks then say what is left. */
async function stuck({ model }) {
  while (Date.now() - model.lastReplyAt < STUCK_AFTER_MS) await sleep(1000, undefined, { ref: false });
}
