import { setTimeout as sleep } from 'node:timers/promises';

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

/** Gives `below(n)`: the same whole numbers under `n` for the same seed. */
export function seeded(seed) {
  let state = seed;
  return (limit) => {
    state = (state * 48_271) % 2_147_483_647;
    return Math.floor((state / 2_147_483_647) * limit);
  };
}
