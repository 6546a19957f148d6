import Anthropic from '@anthropic-ai/sdk';
import { fail, once, say, startFakeClaude } from 'stepherd/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { book, observe } from '../../src/store/limits/pacing.ts';
import { agentWith, fleetOf } from '../support/fleet.ts';
import { until } from '../support/processes.ts';
import { DONE, enqueue } from './setup.ts';

const MODEL = 'claude-opus-5-6';
const limitedFleet = (rateLimits, options = {}) =>
  fleetOf({ agents: [agentWith()], script: () => DONE, claude: { rateLimits }, ...options });
const refused = ({ claude }) => claude.requests.filter(({ status }) => status === 429);
const ids = (count) => Array.from({ length: count }, (_, n) => `run-${n}`);

async function fakeWith(rateLimits, answer = DONE) {
  const claude = await startFakeClaude({ script: () => answer, rateLimits });
  onTestFinished(() => claude.close());
  return asker(claude);
}

function asker(claude) {
  const client = new Anthropic({ apiKey: 'any', baseURL: claude.url, maxRetries: 0 });
  return (changes = {}) =>
    client.messages
      .create({ model: MODEL, max_tokens: 8000, messages: [{ role: 'user', content: 'Hello' }], ...changes })
      .asResponse()
      .catch((error) => error);
}

test('the fake refuses a request too many, says when to come back, and limits each model apart', async () => {
  const ask = await fakeWith({ requests: 1 });
  expect((await ask()).headers.get('anthropic-ratelimit-requests-remaining')).toBe('0');
  const refusal = await ask();
  expect(refusal.status).toBe(429);
  expect(Number(refusal.headers.get('retry-after'))).toBeGreaterThan(10);
  expect(refusal.headers.get('anthropic-ratelimit-requests-limit')).toBe('1');
  expect((await ask({ model: 'claude-haiku-4-5' })).status).toBe(200);
});

test('the fake counts cache writes and output, but not cache reads, and rounds to thousands', async () => {
  const ask = await fakeWith({ inputTokens: 6000 });
  const system = [{ type: 'text', text: 'word'.repeat(5000), cache_control: { type: 'ephemeral' } }];
  expect((await ask({ system })).headers.get('anthropic-ratelimit-input-tokens-remaining')).toBe('1000');
  expect((await ask({ system })).status).toBe(200);
  expect((await ask({ system: 'text'.repeat(5000) })).status).toBe(429);

  const askAtLength = await fakeWith({ outputTokens: 1000 }, say('word'.repeat(3000)));
  expect([(await askAtLength()).status, (await askAtLength()).status]).toEqual([200, 429]);
});

test('four cold workers do not storm, and waiting is neither a warning nor a 429', async () => {
  const logger = { debug() {}, info() {}, warn: vi.fn(), error: vi.fn() };
  const fleet = await limitedFleet({ requests: 1800, bySecond: true }, { workers: 4, logger });
  await fleet.pause();
  await Promise.all(ids(140).map((id) => enqueue(fleet, id)));
  await fleet.resume();

  for (const id of ids(140)) expect((await fleet.wait(id)).status).toBe('completed');
  // Unpaced, about a hundred are refused at once. A stalled machine can still bunch a few.
  expect(refused(fleet).length).toBeLessThan(30);
  expect(logger.warn).toHaveBeenCalledTimes(refused(fleet).length);
  await Promise.all(fleet.workers.map((worker) => worker.close()));
  const counted = await fleet.store.redis.hget(fleet.store.key('meters'), `rate_limits|helper|${MODEL}`);
  expect(counted).toBe(String(refused(fleet).length));
});

test('without rate-limit headers, nothing is kept in Redis', async () => {
  const fleet = await limitedFleet(undefined);
  await fleet.run('One');
  await fleet.run('Two');
  expect(await fleet.store.redis.keys('*pace:*')).toEqual([]);
});

test('what another user of the account has spent holds the fleet back, and a held run can be cancelled', async () => {
  const fleet = await limitedFleet({ requests: 4 });
  await fleet.run('Learn the limit');
  await asker(fleet.claude)();
  await asker(fleet.claude)();
  await fleet.run('Take the last request');

  await enqueue(fleet, 'held');
  await until(async () => JSON.parse(await fleet.store.redis.get(fleet.store.key(`pace:${MODEL}`))).next);
  await fleet.cancel('held');
  expect((await fleet.wait('held')).status).toBe('cancelled');
  expect(refused(fleet)).toEqual([]);
});

test('a 429 teaches the limits too, and one with room to spare ends bursts', async () => {
  const headers = {
    'retry-after': '0',
    'anthropic-ratelimit-requests-limit': '600',
    'anthropic-ratelimit-requests-remaining': '590',
  };
  const fleet = await limitedFleet(undefined, { script: [once(fail(429, { headers })), DONE] });
  expect((await fleet.run('Hello')).status).toBe('completed');
  expect(
    (await book(fleet.store, { model: MODEL, load: [300, 0, 0], caller: { uid: 'burst', rank: 0, patienceMs: 1000 } }))
      .ticket,
  ).toBeUndefined();
});

test('a call larger than the whole bucket gets through a stream of small ones', async () => {
  const fleet = await limitedFleet({ inputTokens: 300_000, bySecond: true }, { concurrency: 4 });
  await fleet.run('Learn the limit');
  const { id } = await fleet.enqueue({ agent: 'helper', goal: 'word'.repeat(15_000) });
  await Promise.all(ids(400).map((id) => fleet.enqueue({ agent: 'helper', id, goal: 'text'.repeat(1000) })));

  expect((await fleet.wait(id)).status).toBe('completed');
  expect((await fleet.get('run-399')).status).toBe('queued');
});

test('room is left for a large call that waits, but not by one that outranks it', async () => {
  const { store } = await limitedFleet(undefined, { workers: 0 });
  const limits = [null, { perMinute: 6000, remaining: 3000 }, null];
  await observe(store, { model: MODEL, call: { limits, load: [1, 0, 0], refused: false } });
  const goes = async (uid, rank, tokens) =>
    Boolean(
      (await book(store, { model: MODEL, load: [1, tokens, 0], caller: { uid, rank, patienceMs: 1000 } })).ticket,
    );

  expect(await goes('large row', 0, 9000)).toBe(false);
  expect(await goes('small row', 0, 10)).toBe(false);
  expect(await goes('live goal', 2, 10)).toBe(true);
});
