import { existsSync, readFileSync } from 'node:fs';
import Anthropic from '@anthropic-ai/sdk';
import { describe, expect, test } from 'vitest';
import { Batches } from '../../src/model/batches.ts';

const FOLDER = new URL('../../../shared/recorded/', import.meta.url);
const present = existsSync(FOLDER);
const read = (name) => readFileSync(new URL(name, FOLDER), 'utf8');
const { signal } = new AbortController();

/** Answers the SDK's requests with these bodies, in turn. A recording names the real host, so nothing is fetched. */
function answering(...bodies) {
  const fetch = async () => new Response(bodies.shift(), { headers: { 'content-type': 'application/json' } });
  return new Batches(new Anthropic({ apiKey: 'any', baseURL: 'http://127.0.0.1', fetch }));
}

async function answersIn(name) {
  const answers = {};
  const results = answering(read('batch/ended.json'), read(name)).results('any', { model: 'claude-haiku-4-5' }, signal);
  for await (const { request, answer } of results) answers[request] = answer;
  return answers;
}

describe.skipIf(!present)(`recorded batches${present ? '' : ' (skipped: ../shared/recorded is absent)'}`, () => {
  test('only an ended batch has ended', async () => {
    for (const name of ['created', 'canceling', 'ended']) {
      expect(await answering(read(`batch/${name}.json`)).hasEnded('any', signal)).toBe(name === 'ended');
    }
  });

  test('a batch is found by its size and time', async () => {
    const batch = JSON.parse(read('batch/created.json'));
    const find = (count, since) =>
      answering(JSON.stringify({ data: [batch], has_more: false })).find(count, since, signal);
    expect(await find(2, 0)).toEqual([batch.id]);
    expect(await find(3, 0)).toEqual([]);
    expect(await find(2, Date.parse(batch.expires_at))).toEqual([]);
  });

  test('a reply costs half', async () => {
    const { reply } = (await answersIn('batch/results.jsonl'))[0];
    expect(reply).toMatchObject({ stopReason: 'end_turn', content: [{ text: '4' }] });
    expect(reply.costUsd).toBeCloseTo((20 * 1 + 5 * 5) / 2e6, 10);
  });

  test('of the requests that did not succeed, only the invalid one is final', async () => {
    expect(await answersIn('synthetic/batch-results-not-succeeded.jsonl')).toMatchObject({
      0: { kind: 'rejected', message: expect.stringContaining('max_tokens: Field required') },
      1: { kind: 'transient' },
      2: { kind: 'continue' },
      3: { kind: 'continue' },
    });
  });
});
