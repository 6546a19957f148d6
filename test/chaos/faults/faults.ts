import { MODEL_FAULTS } from './model.ts';
import { PROCESS_FAULTS } from './processes.ts';
import { PRODUCER_FAULTS } from './producers.ts';
import { REDIS_FAULTS } from './redis.ts';
import { TOOL_FAULTS } from './tools.ts';
import { WEBHOOK_FAULTS } from './webhooks.ts';

/**
 * By kind. `inject(world, dice)` resolves when the fault is over, with `false` if it missed and must be tried again.
 * `share` is how often it comes. Faults overlap, but for those of one `lane`.
 */
export const FAULTS = {
  ...PROCESS_FAULTS,
  ...REDIS_FAULTS,
  ...MODEL_FAULTS,
  ...TOOL_FAULTS,
  ...PRODUCER_FAULTS,
  ...WEBHOOK_FAULTS,
};

const MOST_AT_ONCE = 5;

/** Spreads the faults over the steps, and counts in `injected` each that has happened. `running` has those under way. */
export async function injectFaults(world, { kinds, faults, steps, injected, running }) {
  const dice = world.dice(3);
  const deck = deal(kinds, faults, world.dice(4));
  const size = deck.length;
  const isFree = (kind) => ![...running].some(({ lane }) => lane && lane === kinds[kind].lane);

  async function inject(kind) {
    while ((await kinds[kind].inject(world, dice)) === false);
    injected[kind] += 1;
  }

  while (deck.length > 0) {
    const isDue = () => world.model.replies >= (0.95 * steps * (size - deck.length + 1)) / (size + 1);
    const kind = await world.until(() => isDue() && running.size < MOST_AT_ONCE && deck.find(isFree), 20);
    deck.splice(deck.indexOf(kind), 1);
    const fault = { kind, lane: kinds[kind].lane, over: inject(kind).then(() => running.delete(fault)) };
    running.add(fault);
  }
  await Promise.all([...running].map(({ over }) => over));
}

/** Each kind once, and the rest by their shares, shuffled. */
function deal(kinds, faults, { below, weighted }) {
  const names = Object.keys(kinds);
  const cards = [...names];
  while (cards.length < faults) cards.push(weighted(names, (name) => kinds[name].share));
  return Array.from({ length: cards.length }, () => cards.splice(below(cards.length), 1)[0]);
}
