import { setTimeout as sleep } from 'node:timers/promises';
import { drawPlan, goalOf, RARE_MOVES, workOf } from './plans.ts';
import { enqueue } from './requests.ts';

const [MOST_QUEUED, BATCH] = [120, 40];
/** Past the planned steps, just enough for the last faults to find some. */
const [TRICKLE, TRICKLE_MS] = [8, 500];
// Well under what a step costs, so that the cap is reached several times.
const FIRST_CAP_USD_A_STEP = 0.0003;

/** Keeps the queue short but never empty, until `steps` are planned and the storm is over. */
export async function produceGoals(world, steps, storm) {
  const dice = world.dice(1);
  let stormy = true;
  storm.then(() => (stormy = false));
  // So that even the shortest campaign has each.
  await enqueue(world, 'rare-moves', RARE_MOVES);
  let planned = [...world.accepted.values()].reduce((sum, { plan }) => sum + workOf(plan), 0);

  for (let count = 0; planned < steps || stormy; ) {
    if (planned >= steps) await sleep(TRICKLE_MS);
    await world.until(async () => (await world.unfinishedRuns(/^clerk\|queued\|/)) < MOST_QUEUED);
    const plans = Array.from({ length: planned < steps ? BATCH : TRICKLE }, () => drawPlan(dice));
    await Promise.all(plans.map((plan) => enqueue(world, `goal-${count++}`, plan)));
    for (const plan of plans) planned += workOf(plan);
  }
}

/** A backlog whose cap is too low, and an owner who raises it only once it is spent. */
export class Backlog {
  name = 'rows';
  raises = 0;
  overruns = [];
  #world;

  static async start(world, steps) {
    const backlog = new Backlog(world);
    const dice = world.dice(2);
    const goals = new Map();
    for (let planned = 0; planned < steps; ) {
      const plan = drawPlan(dice);
      goals.set(`row-${goals.size}`, plan);
      planned += workOf(plan);
    }

    const rows = [...goals].map(([id, plan]) => ({ id, goal: goalOf(id, plan) }));
    const { name } = backlog;
    const maxUsd = steps * FIRST_CAP_USD_A_STEP;
    await world.fleet.backlogs.start({ name, agent: 'sorter', rows, idColumn: 'id', goal: '{{goal}}', maxUsd });
    for await (const { id, runId } of world.fleet.backlogs.rows(name))
      world.accepted.set(runId, { name: id, plan: goals.get(id) });
    return backlog;
  }

  constructor(world) {
    this.#world = world;
  }

  get() {
    return this.#world.fleet.backlogs.get(this.name);
  }

  async hasFinished() {
    return (await this.get()).status === 'finished';
  }

  raiseCapWhenSpent() {
    const { fleet, model, until } = this.#world;
    return until(async () => {
      const { reason, maxUsd, spentUsd, lostUsd, reservedUsd } = await this.get();
      let billedUsd = 0;
      for (const [name, { wholeUsd }] of model.bills()) if (name.startsWith('row-')) billedUsd += wholeUsd;
      if (Math.max(spentUsd + lostUsd + reservedUsd, billedUsd) > maxUsd + 1e-6)
        this.overruns.push({ maxUsd, billedUsd, spentUsd, lostUsd, reservedUsd });
      if (reason !== 'budget') return;
      await fleet.backlogs.resume(this.name, { maxUsd: maxUsd * 1.5 + 0.1 });
      this.raises += 1;
    }, 250);
  }
}
