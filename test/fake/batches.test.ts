import Anthropic from '@anthropic-ai/sdk';
import { expect, onTestFinished, test } from 'vitest';
import { dropConnection, fail, reply, say, startFakeClaude } from '../../src/testing/index.ts';

async function start(batches = {}, script = ({ goal }) => say(`Re: ${goal}`)) {
  const claude = await startFakeClaude({ script, batches });
  onTestFinished(() => claude.close());
  const { messages } = new Anthropic({ baseURL: claude.url, apiKey: 'any', maxRetries: 0 });
  const api = messages.batches;
  async function results(id) {
    await expect.poll(async () => (await api.retrieve(id)).processing_status).toBe('ended');
    const lines = [];
    for await (const line of await api.results(id)) lines.push(line);
    return lines;
  }
  return { claude, api, messages, results };
}

const params = (content, more = {}) => ({
  model: 'claude-opus-5-6',
  max_tokens: 2000,
  messages: [{ role: 'user', content }],
  ...more,
});
const some = (count, more) => ({
  requests: Array.from({ length: count }, (_, i) => ({ custom_id: `r${i}`, params: params(`${i}`, more) })),
});

test('a batch shows nothing until it ends, and then every answer, shuffled', async () => {
  const { claude, api, results } = await start({ endAfterMs: Infinity });
  const batch = await api.create(some(30));
  expect(batch).toMatchObject({
    processing_status: 'in_progress',
    request_counts: { processing: 30 },
    results_url: null,
  });

  await claude.batches[0].end();
  const lines = await results(batch.id);
  expect(lines).toHaveLength(30);
  expect(lines.map((line) => line.custom_id)).not.toEqual(some(30).requests.map((each) => each.custom_id));
  for (const { custom_id, result } of lines)
    expect(result.message.content.at(-1).text).toBe(`Re: ${custom_id.slice(1)}`);
});

test('bad parameters and scripted faults are errored lines, and cost nothing', async () => {
  const { claude, api, results } = await start({}, () => fail(529));
  const bad = [{ stream: true }, { speed: 'fast' }, { max_tokens: 0 }, { temperature: 1 }, { model: 'none' }, {}];
  const { id } = await api.create({
    requests: bad.map((more, i) => ({ custom_id: `${i}`, params: params('Hi', more) })),
  });

  const types = (await results(id))
    .sort((a, b) => a.custom_id - b.custom_id)
    .map(({ result }) => result.error.error.type);
  expect(types).toEqual([...Array(4).fill('invalid_request_error'), 'not_found_error', 'overloaded_error']);
  expect(claude.rejected).toHaveLength(5);
  expect(claude.bill().totalUsd).toBe(0);
});

test.each([
  ['no requests', some(0), 400],
  ['too many requests', some(4), 400],
  ['too many bytes', some(1, { system: 'x'.repeat(2000) }), 413],
  ['an id used twice', { requests: [...some(1).requests, ...some(1).requests] }, 400],
  ['an id with a colon', { requests: [{ custom_id: 'a:b', params: params('Hi') }] }, 400],
])('a batch with %s is refused', async (_, body, status) => {
  const { claude, api } = await start({ maxRequests: 3, maxBytes: 2000 });
  await expect(api.create(body)).rejects.toMatchObject({ status });
  expect(claude.batches).toEqual([]);
});

test('a cancelled or expired batch has answered its share', async () => {
  const { claude, api, results } = await start({ endAfterMs: Infinity, doneShare: 0.25 });
  const cancelled = await api.create(some(4));
  expect((await api.cancel(cancelled.id)).processing_status).toBe('canceling');
  claude.setBatches({ expireAfterMs: 1 });
  const expired = await api.create(some(4));

  await Promise.all([results(cancelled.id), results(expired.id)]);
  expect((await api.retrieve(cancelled.id)).request_counts).toMatchObject({ succeeded: 1, canceled: 3 });
  expect((await api.retrieve(expired.id)).request_counts).toMatchObject({ succeeded: 1, expired: 3 });
});

test('a create whose answer was lost shows in the list, which is newest first', async () => {
  const { claude, api } = await start({
    createFaults: [{ turn: fail(529) }, { turn: dropConnection(), accepted: true }],
  });
  await expect(api.create(some(1))).rejects.toMatchObject({ status: 529 });
  await expect(api.create(some(1))).rejects.toThrow(Anthropic.APIConnectionError);
  await api.create(some(1));
  await api.create(some(1));

  const listed = [];
  for await (const { id } of api.list({ limit: 2 })) listed.unshift(id);
  expect(listed).toHaveLength(3);
  expect(listed).toEqual(claude.batches.map(({ id }) => id));
});

test('the set share of requests reads the cache', async () => {
  const { api, results } = await start({ cacheHitRate: 0.25 });
  const system = [{ type: 'text', text: 'x'.repeat(4000), cache_control: { type: 'ephemeral' } }];
  const lines = await results((await api.create(some(20, { system }))).id);
  expect(lines.filter(({ result }) => result.message.usage.cache_read_input_tokens > 0)).toHaveLength(5);
});

test('the bill halves the price of batched calls', async () => {
  const usage = { input_tokens: 1e6, cache_read_input_tokens: 1e6, output_tokens: 1e6 };
  const { claude, api, messages, results } = await start({}, () => reply({ content: 'Hi', usage }));
  await messages.create(params('Hi'));
  await results((await api.create(some(1))).id);
  expect(claude.bill()).toEqual({ liveUsd: 24.2, batchUsd: 12.1, totalUsd: 24.2 + 12.1, listUsd: 56 });
});
