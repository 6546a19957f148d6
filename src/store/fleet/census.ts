/** The state of the fleet as a whole: the counts of runs, the agents that are paused, and the models that are held. */
import { z } from 'zod';
import type { Status } from '../../run/run.ts';
import { count, hash, record } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

export interface Hold {
  model: string;
  until: string;
  cause: string;
}

export interface Census {
  counts: { agent: string; status: Status; reason: string; count: number }[];
  paused: Map<string, boolean>;
  holds: Hold[];
}

const census = script('fleet/census', {
  access: 'read',
  reply: record({ counts: hash, paused: hash, holds: z.array(z.tuple([z.string(), count, z.string().catch('')])) }),
});

export async function takeCensus(store: Store): Promise<Census> {
  const { counts, paused, holds } = await census(store);
  return {
    counts: Object.entries(counts).flatMap(([list, count]) => {
      const [agent, status, reason] = list.split('|') as [string, Status, string];
      return agent === '*' ? [] : { agent, status, reason, count: Number(count) };
    }),
    paused: new Map(Object.entries(paused).map(([agent, flag]) => [agent, flag === '1'])),
    holds: holds.map(([model, until, cause]) => ({ model, until: new Date(until).toISOString(), cause })),
  };
}
