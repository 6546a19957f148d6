import type { Fleet } from '../../client/fleet.ts';

const lastInLine = new WeakMap<Fleet, Promise<unknown>>();

/** Readings of runs' records go one at a time, so that many viewers of a large run take the memory of one. */
export function inTurn<Result>(fleet: Fleet, read: () => Promise<Result>): Promise<Result> {
  const reading = (lastInLine.get(fleet) ?? Promise.resolve()).then(read);
  // The queued promise resolves to nothing, or it would keep the last result in memory.
  const forget = (): void => {};
  lastInLine.set(fleet, reading.then(forget, forget));
  return reading;
}
