import { expect } from 'vitest';
import { createRun } from '../../src/store/runs/create.ts';
import { contentsOf } from '../support/stores.ts';

export const END_STATUSES = ['completed', 'escalated', 'refused', 'failed', 'cancelled'];

/** Creates the run `a`, unless `changes` gives another id. */
export function create(store, changes = {}) {
  const run = { id: 'a', agent: 'clerk', goal: '"Pay"', context: '{}', fingerprint: 'pay', limits: {} };
  return createRun(store, { ...run, ...changes });
}

export const recordOf = (store, id = 'a') => store.redis.hgetall(store.key(`run:${id}`));
export const journalOf = (store, id = 'a') => store.redis.lrange(store.key(`journal:${id}`), 0, -1);

/** Gives what `act` gives or throws, and fails the test if it has changed any key. */
export async function withoutChange(store, act) {
  const before = await contentsOf(store);
  const outcome = await act().catch((error) => error);
  expect(await contentsOf(store)).toEqual(before);
  return outcome;
}
