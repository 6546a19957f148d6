import { describe, expect, test } from 'vitest';
import { table } from '../../src/store/lua/call.ts';
import { SOURCES } from '../../src/store/lua/sources.ts';
import { testScript } from '../support/lua.ts';
import { contentsOf, storesOfOneRedis } from '../support/stores.ts';
import { END_STATUSES, journalOf, recordOf, withoutChange } from './setup.ts';

const STATES = ['new', 'queued', 'running', 'waiting', ...END_STATUSES];
const LIVE = ['queued', 'running', 'waiting'];
const ALLOWED = [
  { event: 'enqueue', from: ['new'], to: ['queued'] },
  { event: 'delay', from: ['new'], to: ['waiting'] },
  { event: 'claim', from: LIVE, to: ['running'] },
  { event: 'handBack', from: ['running'], to: ['queued'] },
  { event: 'park', from: LIVE, to: ['waiting'] },
  { event: 'wake', from: ['waiting'], to: ['queued'] },
  { event: 'finish', from: LIVE, to: END_STATUSES },
  { event: 'reopen', from: END_STATUSES, to: ['queued'] },
];

const openStore = storesOfOneRedis();
const applyEvent = testScript(
  'apply-event',
  `local run = require('lib/runs').load('a')
  if not args.isStored then run = { id = 'a', key = key('run', 'a'), agent = 'clerk', order = 7 } end
  require('lib/machine').apply(run, args.event, args.how)`,
  { args: { event: 'text', isStored: 'flag', how: table() } },
);

async function apply(store, event, how = {}) {
  return applyEvent(store, { event, how, isStored: 'status' in (await recordOf(store)) });
}

/** A store whose one run, `a`, is in that state. */
async function storeWithRun(state) {
  const store = await openStore();
  await store.redis.hset(store.key('run:a'), { uid: 'u', agent: 'clerk', order: 7 });
  if (state !== 'new') await apply(store, 'enqueue');
  if (state === 'running') await apply(store, 'claim');
  if (state === 'waiting') await apply(store, 'park', { reason: 'sleep', message: 'It sleeps.' });
  if (END_STATUSES.includes(state)) await apply(store, 'finish', { status: state, reason: 'earlier' });
  return store;
}

function causeOf(status) {
  if (status === 'queued' || status === 'running') return {};
  return { reason: status === 'waiting' ? 'retry' : 'why', message: 'It says "why".' };
}

describe.each(ALLOWED)('$event', ({ event, from: sources, to: targets }) => {
  const moves = sources.flatMap((from) => targets.map((to) => [from, to]));

  test.each(moves)('takes a run from %s to %s', async (from, to) => {
    const store = await storeWithRun(from);
    const earlier = await journalOf(store);
    const cause = causeOf(to);
    await apply(store, event, { ...cause, ...(event === 'finish' && { status: to }) });

    expect(await recordOf(store)).toMatchObject({ status: to, reason: '', message: '', ...cause });
    const lists = ['clerk', '*'].map((agent) => `${agent}|${to}|${cause.reason ?? ''}`);
    const indexes = Object.entries(await contentsOf(store)).filter(([key]) => key.startsWith(store.key('runs:')));
    expect(new Map(indexes)).toEqual(new Map(lists.map((list) => [store.key(`runs:${list}`), { zset: { a: '7' } }])));
    expect(await store.redis.hgetall(store.key('counts'))).toEqual({ [lists[0]]: '1', [lists[1]]: '1' });

    // A new run's goal stands for its first status, and a claim of a running run is no change.
    const isNoted = from !== 'new' && !(from === 'running' && to === 'running');
    const added = (await journalOf(store)).slice(earlier.length).map((entry) => JSON.parse(entry));
    expect(added).toEqual(isNoted ? [{ type: 'status', at: expect.any(Number), status: to, ...cause }] : []);
  });

  test.each(STATES.filter((state) => !sources.includes(state)))('is refused for a run that is %s', async (from) => {
    const store = await storeWithRun(from);
    const error = await withoutChange(store, () => apply(store, event, { status: 'failed', reason: 'why' }));

    const state = END_STATUSES.includes(from) ? 'ended' : from;
    expect(error.message).toContain(`a run that is ${state} cannot ${event}`);
  });
});

test('the machine has no event that these tests leave out', () => {
  const [transitions] = /^local TRANSITIONS = \{$.*?^\}$/ms.exec(SOURCES['lua/lib/machine.lua']);
  const events = [...transitions.matchAll(/^ {2}(\w+) +=/gm)].map(([, event]) => event);

  expect(events).toEqual(ALLOWED.map(({ event }) => event));
});

test('parking again for the same reason changes nothing, unless there is news', async () => {
  const store = await storeWithRun('waiting');
  const { length } = await journalOf(store);
  expect(await withoutChange(store, () => apply(store, 'park', { reason: 'sleep' }))).toBeUndefined();

  await apply(store, 'park', { reason: 'sleep', isNews: true });
  expect(await journalOf(store)).toHaveLength(length + 1);
});

test.each([
  ['finish', { status: 'completed', reason: 'finished' }, ['run.ended']],
  ['park', { reason: 'approval' }, ['run.needs_person']],
  ['park', { reason: 'retry' }, []],
  ['handBack', {}, []],
])('%s with %j queues the webhooks %j', async (event, how, types) => {
  const store = await storeWithRun('running');
  await store.redis.set(store.key('has-webhooks'), 1);
  await apply(store, event, how);

  const ids = await store.redis.zrange(store.key('outbox'), 0, -1);
  expect(await Promise.all(ids.map((id) => store.redis.hget(store.key(`webhook:${id}`), 'type')))).toEqual(types);
});
