/** How much of a group may be under way. `lib/groups.lua` applies it. */
import { slotsByAgent } from '../fleet/workers.ts';
import { table } from '../lua/call.ts';
import { flag } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

/** How many runs of a group or a backlog are let in at once: enough to keep that many slots busy. */
export const windowFor = (slots: number): number => Math.max(3 * slots, 200);

const adopt = script('limits/adopt-group-limits', { args: { windows: table<Record<string, number>>() } });

/** The lowest `groupConcurrency` of an agent's live workers binds them all. With no worker, the last one stays. */
export async function adoptGroupLimits(store: Store): Promise<void> {
  const windows = [...(await slotsByAgent(store))].map(([agent, slots]) => [agent, windowFor(slots)]);
  await adopt(store, { windows: Object.fromEntries(windows) });
}

/** Moves the lines of some of the groups whose limit has changed, and says whether more are left. */
export const balanceGroups = script('limits/balance-groups', { reply: flag });
