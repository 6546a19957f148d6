import { raw, reply, say } from 'stepherd/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { spyTool } from '../support/fleet.ts';
import { play } from './setup.ts';

const PROMISE = { type: 'text', text: 'I am refunding that now.' };
const CALL = { type: 'tool_use', name: 'refund', input: { cents: 4900 } };

/** As a gateway may send it, and the API would not: a call whose input is `json`, in a reply that says end_turn. */
function fromGateway(json) {
  const events = [
    { type: 'message_start', message: { model: 'claude-opus-5-6', usage: { input_tokens: 9, output_tokens: 9 } } },
    { type: 'content_block_start', index: 0, content_block: PROMISE },
    { type: 'content_block_start', index: 1, content_block: { ...CALL, id: 'call_1', input: {} } },
    { type: 'content_block_delta', index: 1, delta: { type: 'input_json_delta', partial_json: json } },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' } },
    { type: 'message_stop' },
  ];
  const body = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
  return raw({ status: 200, headers: { 'content-type': 'text/event-stream' }, body });
}

test.each([
  ['end_turn', [PROMISE, CALL]],
  ['end_turn', [CALL]],
  ['stop_sequence', [CALL, PROMISE]],
  ['stop_sequence', [CALL]],
])('a whole call runs though its reply says %s (%#)', async (stopReason, content) => {
  const refund = spyTool('refund', 'once');
  const { run } = await play([refund], [reply({ content, stopReason }), say('Refunded.')]);

  expect(run).toMatchObject({ status: 'completed', output: 'Refunded.', steps: 2 });
  expect(refund.execute.mock.calls.map(([input]) => input)).toEqual([CALL.input]);
});

test('a cut call does not run though its reply says end_turn, and the reply is asked for again', async () => {
  const refund = spyTool('refund', 'once');
  const { run } = await play([refund], [fromGateway('{"cents": 49'), say('I could not.')]);

  expect(run).toMatchObject({ status: 'completed', output: 'I could not.', steps: 1 });
  expect(refund.execute).not.toHaveBeenCalled();
});

test("with toolChoice 'none', such a call is refused, and the promise beside it is no answer", async () => {
  const refund = spyTool('refund', 'once');
  const script = ({ step }) => (step === 1 ? fromGateway('{"cents": 4900}') : say('I cannot refund.'));
  const { run, calls } = await play([refund], script, { agent: { toolChoice: 'none' } });

  expect(run.output).toBe('I cannot refund.');
  expect(calls).toMatchObject([{ error: { code: 'unknown_tool' } }]);
  expect(refund.execute).not.toHaveBeenCalled();
});

test('a call in a paused turn is left out, so that the model makes it when it goes on', async () => {
  const refund = spyTool('refund', 'once');
  const paused = reply({ content: [PROMISE, CALL], stopReason: 'pause_turn', thinking: false });
  const { run, requests } = await play([refund], [paused, reply({ content: [CALL] }), say('Refunded.')]);

  expect(requests[1].body.messages.at(-1).content).toMatchObject([PROMISE]);
  expect(run.output).toBe('Refunded.');
  expect(refund.execute).toHaveBeenCalledOnce();
});

test('a 64-bit integer in a structured answer arrives as its digits, or is refused by field', async () => {
  const answer = say('{"order": 9007199254740993}');
  const asText = await play([], [answer], { agent: { output: z.object({ order: z.string() }) } });
  const asNumber = await play([], [answer, answer, answer], { agent: { output: z.object({ order: z.number() }) } });

  expect(asText.run.output).toEqual({ order: '9007199254740993' });
  expect(asNumber.run).toMatchObject({ reason: 'invalid_output', message: expect.stringContaining('order') });
});
