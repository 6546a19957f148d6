import Anthropic from '@anthropic-ai/sdk';
import { raw, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { Batches } from '../../src/model/batches.ts';
import { inputsOf } from '../governing/scenes.ts';
import { play } from '../loop/setup.ts';
import { streamOf } from '../money/setup.ts';
import { spyTool } from '../support/fleet.ts';

const DIGITS = '9007199254740993';
const INPUT = `{"tenant":${DIGITS},"cents":4900}`;
const WHOLE = { tenant: DIGITS, cents: 4900 };
const usage = { input_tokens: 10, output_tokens: 10 };
const call = (input) => ({ type: 'tool_use', id: 'toolu_1', name: 'refund', input });
const start = (input) => ({ type: 'content_block_start', index: 0, content_block: call(input) });
const delta = (partial_json) => ({
  type: 'content_block_delta',
  index: 0,
  delta: { type: 'input_json_delta', partial_json },
});

test.each([
  ['in pieces', [start({}), delta(INPUT.slice(0, 18)), delta(INPUT.slice(18))]],
  ['whole, as its block begins', [start('INPUT')]],
])('a large whole number in an input that comes %s reaches the tool with every digit', async (_, events) => {
  const body = streamOf(
    { type: 'message_start', message: { model: 'claude-opus-5-6', usage } },
    ...events,
    { type: 'message_delta', delta: { stop_reason: 'tool_use' } },
    { type: 'message_stop' },
  ).replace('"INPUT"', INPUT);
  const refund = spyTool('refund', 'read');
  await play([refund], ({ step }) => (step === 1 ? raw({ body }) : say('Done.')));
  expect(inputsOf(refund)).toEqual([WHOLE]);
});

test("a batch's results keep every digit, however their bytes are split", async () => {
  const content = [{ type: 'text', text: 'Zwölf\u2028語' }, call('INPUT')];
  const result = { type: 'succeeded', message: { model: 'claude-opus-5-6', content, stop_reason: 'tool_use', usage } };
  const lines = ['a', 'b'].map((custom_id) => JSON.stringify({ custom_id, result }).replace('"INPUT"', INPUT));
  const responses = [
    Response.json({ results_url: 'http://127.0.0.1/results' }),
    new Response(ReadableStream.from([...Buffer.from(lines.join('\n'))].map((byte) => Uint8Array.of(byte)))),
  ];
  const client = new Anthropic({ apiKey: 'any', baseURL: 'http://127.0.0.1', fetch: async () => responses.shift() });

  const contents = [];
  const results = new Batches(client).results('any', { model: 'claude-opus-5-6' }, new AbortController().signal);
  for await (const { answer } of results) contents.push(answer.reply.content);
  expect(contents).toEqual(Array(2).fill([content[0], call(WHOLE)]));
});
