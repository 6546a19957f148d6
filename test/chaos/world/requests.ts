// What producers and people ask of the fleet. Each asks again until it is told yes, and notes what it was told.
import { Job, Queue } from 'bullmq';
import { goalOf } from './plans.ts';

export async function enqueue(world, id, plan, fields = {}) {
  await world.until(() => world.fleet.enqueue({ agent: 'clerk', id, goal: goalOf(id, plan), ...fields }), 200);
  world.accepted.set(id, { name: id, plan });
}

/** With plain BullMQ, from a language whose whole numbers have 64 bits. Such a producer waits for the replica itself. */
export async function addToGoalsQueue(world, id, plan, { tenant, ...fields }) {
  const { store } = world.fleet;
  const goal = JSON.stringify({ agent: 'clerk', id, goal: goalOf(id, plan), ...fields });
  const json = `${goal.slice(0, -1)},"context":{"tenant":${tenant}}}`;
  const options = { connection: store.redis, skipMetasUpdate: true, skipWaitingForReady: true, skipVersionCheck: true };
  const queue = new VerbatimQueue(store.goalsQueue().name, options).on('error', () => {});
  await world.until(async () => {
    const since = store.connection;
    await store.send(() => queue.add('goal', json));
    await store.replicated(since);
    return true;
  }, 200);
  await queue.close();
  world.accepted.set(id, { name: id, plan, tenant });
}

export async function sendFollowUp(world, id) {
  await world.until(() => world.fleet.send(id, 'One more thing.', { messageId: 'follow-up' }), 200);
  world.accepted.get(id).followedUp = true;
}

export async function cancel(world, id) {
  // A goal in the goals queue may not be a run yet.
  const { status } = await world.until(() => world.fleet.cancel(id).catch(unlessNotFound), 200);
  world.accepted.get(id).cancelled = status !== 'completed';
}

export function untilEnded({ until, fleet }, id) {
  return until(
    async () => (await fleet.get(id).catch(unlessNotFound))?.status.match(/completed|failed|cancelled/),
    200,
  );
}

const unlessNotFound = (error) => (error.code === 'not_found' ? undefined : Promise.reject(error));

class VerbatimJob extends Job {
  asJSON() {
    return { ...super.asJSON(), data: this.data };
  }
}

/** Its jobs' data is JSON already. */
class VerbatimQueue extends Queue {
  get Job() {
    return VerbatimJob;
  }
}
