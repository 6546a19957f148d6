import { describe, expect, test } from 'vitest';
import { NO_TOTALS } from '../../src/run/run.ts';
import { holdModel, setPaused } from '../../src/store/limits/holds.ts';
import { Fenced } from '../../src/store/lua/call.ts';
import { claimStep } from '../../src/store/runs/claim.ts';
import { commitStep, saveOutcomes, saveReply } from '../../src/store/runs/commit.ts';
import { cancelRun, decideCall, redriveRun, sendMessage } from '../../src/store/runs/decisions.ts';
import { finishRun, lockJob } from '../support/lua.ts';
import { storesOfOneRedis } from '../support/stores.ts';
import { create, END_STATUSES, journalOf, recordOf, withoutChange } from './setup.ts';

const HOUR_MS = 3_600_000;
const REQUEST = { runId: 'a', claimId: 'first', token: 'token', model: 'opus', backlogs: 'all' };
const ONE_STEP = { totals: { ...NO_TOTALS, steps: 1 }, counts: {}, lostCalls: 0 };
const ROW = { name: 'sheet', uid: 'u', id: '1', live: true };
const APPROVED = { kind: 'approved', by: 'Ann' };

const openStore = storesOfOneRedis();
const setFields = (store, fields) => store.redis.hset(store.key('run:a'), fields);
const setBacklog = (store, state, uid = 'u') => store.redis.hset(store.key('backlog:sheet'), { uid, state });
const end = (store, status) => finishRun(store, { id: 'a', status, reason: 'why', message: '' });

/** Each of these gives a store whose one run, `a`, is in that state. */
async function queued(changes) {
  const store = await openStore();
  if (changes?.row) await setBacklog(store, 'running');
  await create(store, changes);
  return store;
}

async function running() {
  const store = await queued();
  return { store, claim: (await claim(store)).claim };
}

async function ended(status) {
  const store = await queued();
  await end(store, status);
  return store;
}

async function asking(reason, timeoutMs) {
  const { store, claim } = await running();
  await saveReply(store, claim, { content: [] }, ONE_STEP);
  await commitStep(store, claim, { kind: 'wait', reason, pending: [{ callId: 'call', timeoutMs }] }, []);
  return store;
}

/** Locks the run's job, as BullMQ does for a worker, and gives the function that then claims it. */
async function takeJob(store, changes) {
  const jobId = await lockJob(store, 'a', 'token');
  return () => claimStep(store, { ...REQUEST, jobId, ...changes });
}

const claim = async (store, changes) => (await takeJob(store, changes))();

describe('create', () => {
  test('queues a run with one job, and keeps its goal byte for byte', async () => {
    const goal = '{"big":12345678901234567890,"exact":1.10,"list":[],"map":{},"text":"a/\\u00e9\\ud800"}';
    const store = await queued({ goal });

    const record = await recordOf(store);
    expect(record).toMatchObject({ status: 'queued' });
    expect(await store.queue('clerk').getJobs()).toMatchObject([{ id: record.job, data: { run: 'a', step: 1 } }]);
    expect(await journalOf(store)).toEqual([expect.stringContaining(goal)]);
  });

  test.each([
    ['the same goal', 'pay', 'exists'],
    ['another goal', 'refund', 'conflict'],
  ])('refuses %s under an id that is taken', async (_goal, fingerprint, answer) => {
    const store = await queued();
    expect(await withoutChange(store, () => create(store, { fingerprint }))).toBe(answer);
  });

  test.each([
    ['is paused', 'paused', 'u'],
    ['is cancelled', 'cancelled', 'u'],
    ['has been replaced', 'running', 'other'],
  ])('refuses a row whose backlog %s', async (_what, state, uid) => {
    const store = await openStore();
    await setBacklog(store, state, uid);
    expect(await withoutChange(store, () => create(store, { row: ROW }))).toBe('stopped');
  });

  test('does not run a purged row again', async () => {
    const store = await openStore();
    await setBacklog(store, 'running');
    await store.redis.hset(store.key('purged:sheet'), ROW.id, '[]');
    expect(await withoutChange(store, () => create(store, { row: ROW }))).toBe('exists');
  });
});

describe('claim', () => {
  test('gives the run to one claim, which may be sent twice', async () => {
    const { store } = await running();
    expect(await recordOf(store)).toMatchObject({ status: 'running', owner: 'first' });
    expect(await withoutChange(store, await takeJob(store))).toMatchObject({ kind: 'claimed', crashes: 0 });
  });

  test.each([
    ['a job of no run', { runId: 'gone' }, 'stale'],
    ['a job that the run does not name', { jobId: 'old' }, 'stale'],
    ['a worker that has lost the lock', { token: 'other' }, 'lost'],
  ])('refuses %s', async (_what, changes, kind) => {
    const store = await queued();
    expect(await withoutChange(store, await takeJob(store, changes))).toEqual({ kind });
  });

  test.each(END_STATUSES)('refuses the last job of a run that is %s', async (status) => {
    const store = await queued();
    const claimIt = await takeJob(store);
    await end(store, status);
    expect(await withoutChange(store, claimIt)).toEqual({ kind: 'stale' });
  });

  test.each([
    ['its agent is paused', (store) => setPaused(store, 'clerk', true)],
    ['all agents are paused', (store) => setPaused(store, undefined, true)],
    ["its agent's model is held", (store) => holdModel(store, { model: 'opus', forMs: HOUR_MS, cause: 'why' })],
  ])('holds the queue while %s', async (_what, hold) => {
    const store = await queued();
    await hold(store);
    expect(await withoutChange(store, await takeJob(store))).toEqual({ kind: 'held', forMs: expect.any(Number) });
  });

  test.each([
    ['is not due', { start: { afterMs: HOUR_MS } }, {}, {}],
    ['is a row of a backlog that the worker does not take', { row: ROW }, {}, { backlogs: ['other'] }],
    ['would be the second suspect of a worker', {}, { crashes: 2 }, { suspectDelayMs: 100 }],
    ['is bound to a held model that its agent has left', {}, { model: 'old' }, {}],
  ])('puts off a run that %s', async (_what, goal, fields, request) => {
    const store = await queued(goal);
    await setFields(store, { agent: 'clerk', ...fields });
    await holdModel(store, { model: 'old', forMs: HOUR_MS, cause: 'why' });
    const before = await recordOf(store);

    expect(await claim(store, request)).toEqual({ kind: 'early', forMs: expect.any(Number) });
    expect(await recordOf(store)).toEqual(before);
  });

  test.each([
    ['paused', { status: 'waiting', reason: 'paused' }],
    ['cancelled', { status: 'cancelled' }],
  ])('stops a row whose backlog is %s', async (state, record) => {
    const store = await queued({ row: ROW });
    await setBacklog(store, state);

    expect(await claim(store)).toEqual({ kind: 'stale' });
    expect(await recordOf(store)).toMatchObject(record);
  });

  test("takes the job back from a run for which its group's lowered limit has no room", async () => {
    const store = await openStore();
    await store.redis.hset(store.key('group-limits'), 'clerk', 2);
    for (const id of ['ahead', 'a']) await create(store, { id, group: 'acme' });
    await store.redis.hset(store.key('group-limits'), 'clerk', 1);

    expect(await claim(store)).toEqual({ kind: 'stale' });
    expect(await store.redis.hmget(store.key('run:a'), 'status', 'job')).toEqual(['queued', null]);
  });

  test('counts each worker that dies, and fails the run at the seventh', async () => {
    const { store } = await running();
    for (let crashes = 1; crashes < 7; crashes += 1)
      expect(await claim(store, { claimId: `after-${crashes}` })).toMatchObject({ kind: 'claimed', crashes });

    expect(await claim(store, { claimId: 'last' })).toEqual({ kind: 'stale' });
    expect(await recordOf(store)).toMatchObject({ status: 'failed', reason: 'crash_loop' });
  });

  test('ends a run whose worker died before it acted on a cancel', async () => {
    const { store } = await running();
    await cancelRun(store, 'a', 'Stop.');

    expect(await claim(store, { claimId: 'second' })).toEqual({ kind: 'stale' });
    expect(await recordOf(store)).toMatchObject({ status: 'cancelled', message: 'Stop.' });
  });
});

describe('commit', () => {
  test.each([
    [{ kind: 'continue' }, 'running', true],
    [{ kind: 'interrupted' }, 'queued', true],
    [{ kind: 'wait', reason: 'sleep', forMs: HOUR_MS }, 'waiting', true],
    [{ kind: 'wait', reason: 'budget' }, 'waiting', false],
    [{ kind: 'end', status: 'completed', reason: 'finished' }, 'completed', false],
  ])('of %j leaves the run %s, and cannot be applied twice', async (next, status, hasJob) => {
    const { store, claim } = await running();
    await commitStep(store, claim, next, []);

    const record = await recordOf(store);
    expect([record.status, 'job' in record, record.owner]).toEqual([status, hasJob, undefined]);
    expect(await withoutChange(store, () => commitStep(store, claim, next, []))).toBeInstanceOf(Fenced);
  });

  test.each([
    ['commit', (store, claim) => commitStep(store, claim, { kind: 'continue' }, [Buffer.from('{}')], ONE_STEP)],
    ['reply', (store, claim) => saveReply(store, claim, { content: [] }, ONE_STEP)],
    ['outcomes', (store, claim) => saveOutcomes(store, claim, new Map([['call', { result: 1 }]]))],
  ])('refuses the %s of a claim that another has replaced', async (_what, write) => {
    const { store, claim: first } = await running();
    await saveReply(store, first, { content: [] }, ONE_STEP);
    await claim(store, { claimId: 'second' });
    expect(await withoutChange(store, () => write(store, first))).toBeInstanceOf(Fenced);
  });

  test.each([
    ['commit', (store, claim) => commitStep(store, claim, { kind: 'continue' }, [], ONE_STEP)],
    ['outcomes', (store, claim) => saveOutcomes(store, claim, new Map([['call', { result: 1 }]]))],
  ])('refuses the %s of a step whose reply Redis does not have', async (_what, write) => {
    const { store, claim } = await running();
    expect(await withoutChange(store, () => write(store, claim))).toBeInstanceOf(Fenced);
  });

  test('does not park a run that was woken during its step', async () => {
    const { store, claim } = await running();
    await setFields(store, { signals: claim.signals + 1 });
    await commitStep(store, claim, { kind: 'wait', reason: 'budget' }, []);

    expect(await recordOf(store)).toMatchObject({ status: 'running', job: `${claim.uid}-2` });
  });
});

describe('cancel', () => {
  test.each([
    ['is queued', () => queued()],
    ['waits', () => asking('approval')],
  ])('ends a run that %s at once', async (_what, prepare) => {
    const store = await prepare();
    await cancelRun(store, 'a', 'Stop.');
    expect(await recordOf(store)).toMatchObject({ status: 'cancelled', message: 'Stop.' });
  });

  test('leaves a running run to its commit, which it overrules', async () => {
    const { store, claim } = await running();
    await cancelRun(store, 'a', 'Stop.');
    expect(await recordOf(store)).toMatchObject({ status: 'running' });

    const next = await commitStep(store, claim, { kind: 'end', status: 'completed', reason: 'finished' }, []);
    expect([next, await recordOf(store)]).toMatchObject([{ status: 'cancelled' }, { status: 'cancelled' }]);
  });

  test.each([...END_STATUSES.map((status) => ['a', status]), ['gone', 'failed']])(
    'of %s changes nothing when the only run is %s',
    async (id, status) => {
      const store = await ended(status);
      expect(await withoutChange(store, () => cancelRun(store, id, 'Stop.'))).toBeUndefined();
    },
  );
});

describe('redrive', () => {
  test('queues a failed run again, and only once for a command that is sent twice', async () => {
    const store = await ended('failed');
    const redrive = () => redriveRun(store, { runId: 'a', operation: 'one' });
    expect(await redrive()).toBe('redriven');
    expect(await recordOf(store)).toMatchObject({ status: 'queued', job: expect.any(String) });
    expect(await store.redis.zcard(store.key('dead:*|*'))).toBe(0);

    await end(store, 'failed');
    expect(await withoutChange(store, redrive)).toBe('redriven');
  });

  test.each([
    ['queued', () => queued()],
    ['running', async () => (await running()).store],
    ['waiting', () => asking('approval')],
    ...END_STATUSES.filter((status) => status !== 'failed').map((status) => [status, () => ended(status)]),
    ['not_found', () => openStore()],
  ])('refuses a run that is %s', async (answer, prepare) => {
    const store = await prepare();
    expect(await withoutChange(store, () => redriveRun(store, { runId: 'a' }))).toBe(answer);
  });

  test.each([
    [{ parent: 'above' }, 'child'],
    [{ deleting: 1 }, 'deleting'],
  ])('refuses a failed run that has %j', async (fields, answer) => {
    const store = await ended('failed');
    await setFields(store, fields);
    expect(await withoutChange(store, () => redriveRun(store, { runId: 'a' }))).toBe(answer);
  });
});

describe('send', () => {
  test.each(END_STATUSES)('queues a run that is %s again', async (status) => {
    const store = await ended(status);
    expect(await sendMessage(store, 'a', 'Go on')).toBeUndefined();
    expect(await recordOf(store)).toMatchObject({ status: 'queued', unread: '1' });
  });

  test.each([
    ['the same text', 'Go on', undefined],
    ['another text', 'Stop', 'conflict'],
  ])('does not deliver %s under a message id that the run has had', async (_what, text, answer) => {
    const store = await queued();
    await sendMessage(store, 'a', 'Go on', 'one');
    expect(await withoutChange(store, () => sendMessage(store, 'a', text, 'one'))).toBe(answer);
  });

  test.each([
    ['a sub-agent that has ended', () => ended('completed'), { parent: 'above' }, 'child'],
    ['a sub-agent that is being cancelled', () => queued(), { parent: 'above', cancel: 'Stop.' }, 'child'],
    ['a run that is being deleted', () => ended('completed'), { deleting: 1 }, 'deleting'],
  ])('refuses %s', async (_what, prepare, fields, answer) => {
    const store = await prepare();
    await setFields(store, fields);
    expect(await withoutChange(store, () => sendMessage(store, 'a', 'Go on'))).toBe(answer);
  });

  test('stores nothing for no run', async () => {
    const store = await openStore();
    expect(await withoutChange(store, () => sendMessage(store, 'a', 'Go on'))).toBeUndefined();
  });
});

describe('decide', () => {
  test('wakes the run, takes the same decision again, and refuses the opposite', async () => {
    const store = await asking('approval');
    const decide = (decision) => () => decideCall(store, 'a', 'call', decision);
    expect(await decide(APPROVED)()).toBe('decided');
    expect(await recordOf(store)).toMatchObject({ status: 'queued' });

    expect(await withoutChange(store, decide({ kind: 'approved', by: 'Bob' }))).toBe('decided');
    expect(await withoutChange(store, decide({ kind: 'denied', by: 'Bob' }))).toBe('conflict');
  });

  test.each([
    ['no run', ['gone', 'call', APPROVED], 'no_run'],
    ['a call that does not wait', ['a', 'other', APPROVED], 'not_waiting'],
    ['another question than the one asked', ['a', 'call', { kind: 'not_happened' }], 'not_waiting'],
    ['another attempt', ['a', 'call', APPROVED, { attempt: 2 }], 'other_attempt'],
  ])('refuses a decision on %s', async (_what, request, answer) => {
    const store = await asking('approval');
    expect(await withoutChange(store, () => decideCall(store, ...request))).toBe(answer);
  });

  test.each([
    ['result', { result: 2, attempt: 1 }, 'conflict'],
    ['attempt', { result: 1, attempt: 2 }, 'other_attempt'],
  ])('refuses another %s for a write that is resolved', async (_what, second, answer) => {
    const store = await asking('outcome_unknown');
    const resolve = (options) => decideCall(store, 'a', 'call', { kind: 'happened', by: 'Ann' }, options);
    expect(await resolve({ result: 1 })).toBe('decided');
    expect(await withoutChange(store, () => resolve(second))).toBe(answer);
  });

  test('refuses an approval that comes too late, since the call has been denied', async () => {
    const store = await asking('approval', 0);
    expect(await decideCall(store, 'a', 'call', APPROVED)).toBe('conflict');
    expect(await store.redis.hgetall(store.key('verdicts:a'))).toEqual({ 'approval:call': 'denied' });
  });

  test('refuses a decision on a run that has been cancelled', async () => {
    const store = await asking('approval');
    await cancelRun(store, 'a', 'Stop.');
    expect(await withoutChange(store, () => decideCall(store, 'a', 'call', APPROVED))).toBe('not_waiting');
  });
});
