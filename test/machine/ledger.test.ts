import { expect, test } from 'vitest';
import { NO_TOTALS } from '../../src/run/run.ts';
import { claimStep } from '../../src/store/runs/claim.ts';
import { saveReply } from '../../src/store/runs/commit.ts';
import { beginWrite } from '../../src/store/writes/ledger.ts';
import { lockJob } from '../support/lua.ts';
import { storesOfOneRedis } from '../support/stores.ts';
import { create } from './setup.ts';

const openStore = storesOfOneRedis();
const WRITE = { callId: 'c1', key: 'k', shared: false, input: { cents: 5 }, rerunMs: 60_000 };

async function claim(store, claimId) {
  const jobId = await lockJob(store, 'a', 'token');
  return (await claimStep(store, { runId: 'a', claimId, jobId, token: 'token', model: 'm', backlogs: 'all' })).claim;
}

test.for([
  ['the same input runs again', {}, { kind: 'go', key: 'k', rerun: true }, ['second', '1']],
  ['another input is left in doubt', { input: { cents: 6 } }, { kind: 'unknown', key: 'k' }, ['first', null]],
  ['a once call is left in doubt', { rerunMs: 0 }, { kind: 'unknown', key: 'k' }, ['first', null]],
])('after a crash in a write, %s', async ([, changes, answer, entry]) => {
  const store = await openStore();
  await create(store);
  const first = await claim(store, 'first');
  await saveReply(store, first, { content: [] }, { totals: NO_TOTALS, counts: {}, lostCalls: 0 });
  expect(await beginWrite(store, first, WRITE)).toEqual({ kind: 'go', key: 'k', rerun: false });

  expect(await beginWrite(store, await claim(store, 'second'), { ...WRITE, ...changes })).toEqual(answer);
  expect(await store.redis.hmget(store.key('write:k'), 'claim', 'rerun')).toEqual(entry);
});
