/** The state of the fleet as a whole: the counts of runs, the agents that are paused, and the models that are held. */
import { z } from 'zod';
import type { Status } from '../../run/run.ts';
import { count, hash, record } from '../lua/replies.ts';
import { script } from '../lua/script.ts';

export interface Hold {
  model: string;
  until: string;
  cause: string;
}

const runCounts = hash.transform((counts) =>
  Object.entries(counts).flatMap(([list, count]) => {
    const [agent, status, reason] = list.split('|') as [string, Status, string];
    return agent === '*' ? [] : { agent, status, reason, count: Number(count) };
  }),
);
const paused = hash.transform((flags) => new Map(Object.entries(flags).map(([agent, flag]) => [agent, flag === '1'])));
const hold = z
  .tuple([z.string(), count, z.string().catch('')])
  .transform(([model, until, cause]): Hold => ({ model, until: new Date(until).toISOString(), cause }));

export const takeCensus = script('fleet/census', {
  access: 'read',
  reply: record({ counts: runCounts, paused, holds: z.array(hold) }),
});
