import { RELAYS } from '../world/plans.ts';

// Keys that a fleet at rest keeps without an expiry, by the first part of their names. Any other is left over.
const KEPT = new Set(
  `run journal writes write verdicts runs counts ended dead dead-groups clock format prompts prompts-served workers holds
   hold-causes pace meters cap replies backlog backlogs rows order children group-windows text texts replica group-limits`.split(
    /\s+/,
  ),
);
const JOB_STATES = ['waiting', 'prioritized', 'delayed', 'active', 'failed'];

export async function leftOvers(world) {
  return world.until(async () => [...(await jobs(world)), ...(await keys(world))]);
}

async function jobs({ fleet }) {
  const found = [];
  for (const agent of ['clerk', 'sorter', 'teller', 'deputy', ...RELAYS]) {
    const counts = await fleet.store.send(() => fleet.store.queue(agent).getJobCounts(...JOB_STATES));
    if (Object.values(counts).some(Boolean)) found.push({ agent, ...counts });
  }
  return found;
}

function keys({ peek }) {
  return peek(async (redis, key) => {
    async function isLeftOver(name) {
      const [kind, id] = name.slice(key('').length).split(':');
      const statusOf = (run) => redis.hget(key(`run:${run}`), 'status');
      if (kind === 'write') {
        const [state, run, same] = await redis.hmget(name, 'state', 'run', 'same');
        return state !== 'done' && !same && (await statusOf(run)) !== 'cancelled';
      }
      if (kind === 'cap') return Number(await redis.hget(name, 'reserved')) !== 0;
      // A dead letter keeps its open step for a redrive, and a cancelled run for a follow-up.
      if (kind === 'step') return !/failed|cancelled/.test(await statusOf(id));
      return !KEPT.has(kind) && (await redis.pttl(name)) === -1;
    }
    const found = [];
    for await (const names of redis.scanStream({ match: key('*'), count: 2000 })) {
      const verdicts = await Promise.all(names.map(isLeftOver));
      found.push(...names.filter((_, index) => verdicts[index]));
    }
    return found;
  });
}
