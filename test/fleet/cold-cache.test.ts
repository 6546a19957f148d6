import { setTimeout as sleep } from 'node:timers/promises';
import { fail, rateLimited, say, slow } from 'stepherd/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Warmer } from '../../src/worker/asking/warmer.ts';
import { agentWith, fleetOf, gate } from '../support/fleet.ts';

const system = 'Help the customer. '.repeat(200);
const helper = agentWith([], { system });
const paidForPrefix = ({ requests }) => requests.filter(({ usage }) => usage?.cache_creation_input_tokens > 0).length;
const burst = (fleet, agent) => Promise.all(Array.from({ length: 8 }, (_, n) => fleet.run(`Goal ${n}`, { agent })));

test('a cold burst pays once for each prefix, even if its first call fails', async () => {
  const other = agentWith([], { name: 'other', system: `${system}Be brief.` });
  const fleet = await fleetOf({ agents: [helper, other], script: [say('Done.')] });
  await fleet.run('The worker has now met the model');

  let calls = 0;
  fleet.claude.script(() => sleep(100, ++calls === 1 ? fail(400) : say('Done.')));
  const runs = await burst(fleet, 'other');

  expect(runs.filter(({ status }) => status === 'completed')).toHaveLength(7);
  expect(paidForPrefix(fleet.claude)).toBe(2);
});

test('the others go when the first response begins, and not when it ends', async () => {
  let calls = 0;
  const fleet = await fleetOf({ agents: [helper], script: () => slow(say('Done.'), ++calls === 1 ? 600_000 : 0) });
  await Promise.all(['a', 'b', 'c'].map((goal) => fleet.enqueue({ agent: 'helper', goal })));

  await expect.poll(async () => (await fleet.list({ status: 'completed' })).items).toHaveLength(2);
  expect(paidForPrefix(fleet.claude)).toBe(1);
});

test('those that waited for a call that got a 429 wait for its stated time too', async () => {
  let calls = 0;
  const script = () => (++calls === 1 ? sleep(200, rateLimited(1)) : say('Done.'));
  const fleet = await fleetOf({ agents: [helper], script });
  await burst(fleet, 'helper');

  const [limited, ...later] = fleet.claude.requests;
  expect(later).toHaveLength(8);
  for (const { at } of later) expect(at - limited.at).toBeGreaterThanOrEqual(990);
});

test('the call that warms a prefix teaches the pacer its limits', async () => {
  const fleet = await fleetOf({ agents: [helper], script: [say('Done.')], claude: { rateLimits: { requests: 600 } } });
  await fleet.run('The only call');

  await expect.poll(() => fleet.store.redis.exists(fleet.store.key('pace:claude-opus-5-6'))).toBe(1);
  expect(paidForPrefix(fleet.claude)).toBe(1);
});

test.each([
  ['a prefix that is in use holds nobody back', { system, idleMs: 200_000 }, 3],
  ['a prefix is cold again after five idle minutes', { system, idleMs: 300_000 }, 1],
  ['a prefix that is too short to cache holds nobody back', { system: 'Help.', idleMs: 300_000 }, 3],
  ['nobody waits for more than ten seconds', { system, idleMs: 300_000, waitMs: 10_000 }, 3],
])('%s', async (_name, { system, idleMs, waitMs = 9000 }, sent) => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const ask = vi.fn(async () => ({ kind: 'reply' }));
  const model = new Warmer().warming({ ask });
  const call = () =>
    model.ask({ model: 'm', prompt: { version: '1', system, tools: [] } }, new AbortController().signal);
  for (let n = 0; n < 2; n++) {
    await call();
    await vi.advanceTimersByTimeAsync(idleMs);
  }

  ask.mockClear().mockReturnValue(gate().opened);
  for (let n = 0; n < 3; n++) void call();
  await vi.advanceTimersByTimeAsync(waitMs);

  expect(ask).toHaveBeenCalledTimes(sent);
});
