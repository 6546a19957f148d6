import { setTimeout as sleep } from 'node:timers/promises';
import { seeded } from '../../loop/setup.ts';

export function dice(seed) {
  const below = seeded(seed);
  const pick = (items) => items[below(items.length || 1)];
  return {
    below,
    pick,
    oneIn: (n) => below(n) === 0,
    weighted: (items, weightOf) => pick(items.flatMap((item) => Array(weightOf(item)).fill(item))),
    /** Shifts one thing against the others. Nothing depends on how long it takes. */
    dawdle: (mostMs) => sleep(below(mostMs)),
  };
}
