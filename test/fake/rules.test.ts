import { zodOutputFormat } from '@anthropic-ai/sdk/helpers/zod';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { callTool, reply, say } from '../../src/testing/index.ts';
import { answered, assistant, lookup, start, text, textOf, user } from './setup.ts';

const hi = user('Hi');
const marker = { cache_control: { type: 'ephemeral' } };
const call = (id = 'c1') => ({ type: 'tool_use', id, name: 'lookup', input: {} });
const result = (more = {}) => ({ type: 'tool_result', tool_use_id: 'c1', content: 'ok', ...more });
const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } };
const pdf = { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: 'AAAA' } };
const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} };
const webSearch = { type: 'web_search_20260318', name: 'web_search' };
const asks = (...blocks) => ({ messages: [user(blocks)] });
const after = (said, ...blocks) => ({ messages: [hi, assistant(said), user(blocks)] });
const tool = (schema) => ({ tools: [{ ...lookup, input_schema: schema }] });
const object = (properties) => ({ type: 'object', properties, additionalProperties: false });
const format = (schema) => ({ output_config: { format: { type: 'json_schema', schema } } });
const many = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const fields = (count, schema) => Object.fromEntries(many(count, (i) => [`p${i}`, schema]));

test.each([
  ['no model', { model: undefined }, 'model: Field required'],
  ['no max_tokens', { max_tokens: undefined }, 'max_tokens: Field required'],
  ['no messages field', { messages: undefined }, 'messages: Field required'],
  ['no messages', { messages: [] }, 'at least one message'],
  ['too many messages', { messages: many(100_001, () => hi) }, 'at most 100000'],
  ['an unknown field', { colour: 1 }, 'colour: Extra inputs are not permitted'],
  ['an unknown field in a block', asks(text('Hi', { colour: 1 })), 'content.0.text.colour: Extra inputs'],
  ['an unknown block', after([{ type: 'novel' }], text('Go')), "Input tag 'novel'"],
  ['temperature', { temperature: 0 }, 'temperature'],
  ['a beta field without its header', { context_management: {} }, 'context_management: Extra inputs'],
  ['too high a max_tokens', { max_tokens: 128_001 }, 'maximum allowed number of output tokens'],
  ['too long a prompt', asks(text('x'.repeat(4_000_004))), 'prompt is too long: 1000001 tokens > 1000000 maximum'],
  ['half a surrogate pair', asks(text('😀'.slice(0, 1))), 'no low surrogate in string'],
  ['empty content', { messages: [user('')] }, 'non-empty'],
  ['empty text', asks(text('')), 'non-empty'],
  ['blank text', asks(text(' \n')), 'non-whitespace text'],
  ['blank text in a result', after([call()], result({ content: [text(' ')] })), 'non-whitespace text'],
  ['a prefill', { messages: [hi, assistant('Sure')] }, 'assistant message prefill'],
  ['a call with no result', after([call()], text('Go')), 'without tool_result blocks immediately after'],
  ['text ahead of results', after([call()], text('Go'), result()), 'without tool_result blocks immediately after'],
  ['a result with no call', asks(result()), 'unexpected `tool_use_id`'],
  ['two results for a call', after([call()], result(), result()), 'unexpected `tool_use_id`'],
  ['a repeated id', after([call(), call()], result()), 'ids must be unique'],
  ['a bad id', after([call('a b')], result()), 'ids must be unique'],
  ['an empty error', after([call()], result({ is_error: true, content: '' })), 'if `is_error` is true'],
  ['an image as an error', after([call()], result({ is_error: true, content: [image] })), 'if `is_error` is true'],
  ['text after an open server call', { ...after([search], text('Go')), tools: [webSearch] }, 'without a corresponding'],
  ['an open server call with no tool', { messages: [hi, assistant([search])] }, 'without a corresponding'],
  ['a bad tool name', { tools: [{ ...lookup, name: 'a b' }] }, 'tools.0.custom.name'],
  ['a repeated tool name', { tools: [lookup, lookup] }, 'names must be unique'],
  ['a bad property key', tool(object({ 'a b': {} })), 'Property keys should match'],
  ['a schema with no root type', tool({}), 'tools.0.custom.input_schema.type: Field required'],
  ['a union at the root', tool({ type: 'object', anyOf: [] }), 'at the top level'],
  ['an open strict tool', { tools: [{ ...lookup, strict: true }] }, 'additionalProperties'],
  [
    'too many strict tools',
    { tools: many(21, (i) => ({ name: `t${i}`, strict: true, input_schema: object({}) })) },
    'Too many strict tools',
  ],
  ['a bound in a format', format(object({ n: { type: 'integer', minimum: 1 } })), "'minimum' is not supported"],
  ['oneOf in a format', format(object({ n: { oneOf: [] } })), "'oneOf' is not supported"],
  ['a recursive format', format(object({ next: { $ref: '#' } })), 'Recursive'],
  ['an outside $ref', format(object({ next: { $ref: 'other.json' } })), 'must point into this schema'],
  ['look-around in a format', format(object({ s: { type: 'string', pattern: '(?=a)' } })), 'look-around'],
  ['too many optional properties', format(object(fields(25, { type: 'string' }))), 'too complex'],
  ['too many unions', format(object(fields(17, { type: ['string', 'null'] }))), 'too complex'],
  ['a forced tool', { tools: [lookup], tool_choice: { type: 'any' } }, 'not supported for this model'],
  ['thinking turned off', { thinking: { type: 'disabled' } }, 'not supported'],
  [
    'an effort that the model lacks',
    { model: 'claude-opus-4-6', output_config: { effort: 'xhigh' } },
    "does not support effort level 'xhigh'",
  ],
  [
    'a forged signature',
    after([{ type: 'thinking', thinking: '', signature: 'x' }, text('A')], text('Go')),
    'Invalid `signature`',
  ],
  ['five markers', { ...asks(...many(4, () => text('Hi', marker))), ...marker }, 'cache_control'],
  [
    '1h after 5m',
    { ...asks(text('A', marker), text('B')), cache_control: { type: 'ephemeral', ttl: '1h' } },
    'cache_control',
  ],
  ['a marker inside a result', after([call()], result({ content: [text('A', marker)] })), 'cache_control'],
  ['a document from the assistant', after([pdf], text('Go')), '`document` blocks are not permitted'],
  ['citations on user text', asks(text('Hi', { citations: [] })), 'citations'],
])('rejects %s', async (_, request, fragment) => {
  const { ask, claude } = await start([say('Yes')]);
  const apiMessage = expect.stringContaining(fragment);
  await expect(ask(request)).rejects.toMatchObject({ status: 400, type: 'invalid_request_error', apiMessage });
  expect(claude.rejected).toEqual([apiMessage]);
  expect(claude.requests).toMatchObject([{ status: 400 }]);
});

const verdict = z.object({ n: z.int().positive(), tag: z.enum(['a', 'b']).nullable(), list: z.array(z.email()) });
test.each([
  ['neighbouring messages of one role', { messages: [hi, hi, assistant([call()]), user([result()]), hi] }],
  ['a prefix too short to cache', marker],
  ['a result with no content', after([call()], result({ content: undefined }))],
  ['images and documents', after([call()], result({ content: [image, pdf] }), image)],
  ['an escaped backslash before ud800', asks(text('\\ud800 😀'))],
  ['a prefill on an old model', { model: 'claude-haiku-4-5-20251001', messages: [hi, assistant('Sure')] }],
  ['a forced tool on Opus 5', { model: 'claude-opus-5', tools: [lookup], tool_choice: { type: 'any' } }],
  ['an open server call that is continued', { messages: [hi, assistant([search])], tools: [webSearch] }],
  ["the SDK's output format", format(zodOutputFormat(verdict).schema)],
  ['an extra model', { model: 'house-model' }],
])('accepts %s', async (_, request) => {
  const { ask } = await start([say('Yes')], { models: ['house-model'] });
  expect(textOf(await ask(request))).toBe('Yes');
});

test('no key is a 401, an unknown model a 404 and a huge body a 413', async () => {
  const { ask, claude, params } = await start();
  const post = (body, headers = {}) => fetch(`${claude.url}/v1/messages`, { method: 'POST', body, headers });
  expect((await post(JSON.stringify(params()))).status).toBe(401);
  await expect(ask({ model: 'claude-nope' })).rejects.toMatchObject({ status: 404, apiMessage: 'model: claude-nope' });
  expect((await post(Buffer.alloc(128 * 2 ** 20 + 1), { 'x-api-key': 'test' })).status).toBe(413);
});

test('unknown blocks and fields that it sent are accepted back', async () => {
  const content = [{ type: 'novel', n: 1 }, { ...call(), mood: 'calm' }, search];
  const { stream } = await start([reply({ content }), say('Yes')]);
  expect(textOf(await stream({ messages: answered([hi], await stream()) }))).toBe('Yes');
});

/** A conversation with three signed replies: messages 1, 3 and 5, each `[thinking, tool_use]`. */
async function signedConversation(model = 'claude-opus-5-6') {
  const { ask } = await start(({ step }) => (step <= 3 ? callTool('lookup', { a: 1, b: 2 }) : say('Yes')));
  const request = { model, system: 'Be brief.', tools: [lookup], messages: [hi] };
  for (let i = 0; i < 3; i++) request.messages = answered(request.messages, await ask(request));
  return { ask, request: structuredClone(request) };
}

const BOUND = 'bound to a different conversation';
test.each([
  ['the system prompt changed', (r) => Object.assign(r, { system: 'Be kind.' }), BOUND],
  ['the tools removed', (r) => delete r.tools, BOUND],
  ['an earlier result changed', (r) => Object.assign(r.messages[2].content[0], { content: 'other' }), BOUND],
  ['thinking left out of the middle', (r) => r.messages[3].content.shift(), BOUND],
  ['thinking edited', (r) => Object.assign(r.messages[5].content[0], { thinking: 'Hm' }), 'cannot be modified'],
  ['thinking last in a message', (r) => r.messages[5].content.reverse(), 'final block'],
  ['a marker on thinking', (r) => Object.assign(r.messages[5].content[0], marker), 'cache_control'],
])('rejects signed thinking with %s', async (_, edit, fragment) => {
  const { ask, request } = await signedConversation();
  edit(request);
  await expect(ask(request)).rejects.toThrow(fragment);
});

test.each([
  ['keys reordered', (r) => Object.assign(r.messages[1].content[1], { input: { b: 2, a: 1 } })],
  ['markers moved', (r) => Object.assign(r, { system: [text('Be brief.', marker)] }, marker)],
  ['other settings', (r) => Object.assign(r, { max_tokens: 50, tool_choice: { type: 'none' } })],
  ['the first thinking removed', (r) => r.messages[1].content.shift()],
  ['the last thinking removed', (r) => r.messages[5].content.shift()],
  ['another model', (r) => Object.assign(r, { model: 'claude-sonnet-5-6', system: 'Be kind.' })],
])('accepts signed thinking with %s', async (_, edit) => {
  const { ask, request } = await signedConversation();
  edit(request);
  expect(textOf(await ask(request))).toBe('Yes');
});

test('Opus 5 does not bind thinking to the conversation', async () => {
  const { ask, request } = await signedConversation('claude-opus-5');
  expect(textOf(await ask({ ...request, system: 'Be kind.' }))).toBe('Yes');
});

test('rejects two thinking blocks of a reply in the other order', async () => {
  const { ask } = await start([reply({ content: [{ type: 'thinking' }, { type: 'thinking' }, text('A')] })]);
  const [first, second, last] = (await ask()).content;
  await expect(ask(after([second, first, last], text('Go')))).rejects.toThrow('cannot be modified');
});
