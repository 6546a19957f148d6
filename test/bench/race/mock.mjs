// A scripted Messages endpoint. It shares the cores with what is measured, so unlike the fake Claude of the tests it
// only searches a request's bytes, and never parses them. The goal tells it the script.
import { createServer } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';

const SCRIPT = /\[run (\S+) steps (\d+) bytes (\d+) wait (\d+)(?: events (\d+))?\]/;
const RESULT = Buffer.from('"tool_result"');
const WORDS = ['I will ', 'read the ', 'next page ', 'and see ', 'what it ', 'adds.'];
const USAGE = { input_tokens: 100, output_tokens: 30, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };

const repliesByRun = new Map();
const keyByRun = new Map();
const counts = { served: 0, askedTwice: 0, moved: 0, rejected: 0 };

const server = createServer({ keepAliveTimeout: 600_000, requestTimeout: 0 }, (request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    const reply = answer(Buffer.concat(chunks), request.headers.authorization);
    if (reply.waitMs) setTimeout(send, reply.waitMs, response, reply);
    else send(response, reply);
  });
});
server.listen({ host: '127.0.0.1', port: 0, backlog: 8192 }, () => {
  process.send(`http://127.0.0.1:${server.address().port}`);
});
process.on('message', () => process.send(counts));
process.on('disconnect', () => process.exit());

function send(response, { status = 200, type = 'application/json', text, writes }) {
  if (writes) void trickle(response.writeHead(status, { 'content-type': type }), writes);
  else response.writeHead(status, { 'content-type': type, 'content-length': text.length }).end(text);
}

async function trickle(response, writes) {
  for (const text of writes) {
    response.write(text);
    await nextTurn();
  }
  response.end();
}

function answer(body, key) {
  const at = Math.max(body.indexOf('[run '), 0);
  const [, run, ...numbers] = SCRIPT.exec(body.toString('latin1', at, at + 200)) ?? [];
  if (!run) return reject('the request holds no goal');
  const [steps, resultBytes, waitMs, events] = numbers.map(Number);

  let results = 0;
  for (let i = body.indexOf(RESULT); i >= 0; i = body.indexOf(RESULT, i + resultBytes)) results++;

  // The history must hold a full-sized result for each earlier reply. Asking again is allowed, and counted.
  const expected = repliesByRun.get(run) ?? 0;
  const again = results === expected - 1;
  if ((results !== expected && !again) || body.length < results * resultBytes) {
    return reject(`run ${run}: expected ${expected} results, found ${results} in ${body.length} bytes`);
  }
  counts[again ? 'askedTwice' : 'served']++;
  repliesByRun.set(run, results + 1);
  // Each worker process has a key of its own.
  if (results > 0 && keyByRun.get(run) !== key) counts.moved++;
  keyByRun.set(run, key);

  const reply = scriptedReply(run, results + 1, steps);
  if (events) reply.words = [...Array.from({ length: events }, (_, n) => WORDS[n % WORDS.length]), ...reply.words];
  if (!body.includes('"stream":true')) return { text: asJson(reply), waitMs };
  const writes = asEvents(reply);
  return { type: 'text/event-stream', waitMs, ...(events ? { writes } : { text: writes.join('') }) };
}

function reject(message) {
  counts.rejected++;
  return { status: 400, text: JSON.stringify({ type: 'error', error: { type: 'invalid_request_error', message } }) };
}

function scriptedReply(run, step, steps) {
  const last = step === steps;
  return {
    head: { id: `msg_${run}_${step}`, type: 'message', role: 'assistant', model: 'claude-opus-5-6', usage: USAGE },
    words: last ? ['done ', run] : WORDS,
    calls: last ? [] : [{ type: 'tool_use', id: `toolu_${run}_${step}`, name: 'read_page', input: { page: step } }],
    stop: { stop_reason: last ? 'end_turn' : 'tool_use', stop_sequence: null },
  };
}

function asJson({ head, words, calls, stop }) {
  return JSON.stringify({ ...head, ...stop, content: [{ type: 'text', text: words.join('') }, ...calls] });
}

function asEvents({ head, words, calls, stop }) {
  const event = (type, data) => `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`;
  const block = (index, start, deltas) => [
    event('content_block_start', { index, content_block: start }),
    ...deltas.map((delta) => event('content_block_delta', { index, delta })),
    event('content_block_stop', { index }),
  ];
  const textDeltas = words.map((text) => ({ type: 'text_delta', text }));
  const inputDeltas = ({ page }) =>
    ['', '{"page"', `: ${page}}`].map((json) => ({ type: 'input_json_delta', partial_json: json }));
  return [
    event('message_start', { message: { ...head, content: [], stop_reason: null, stop_sequence: null } }),
    ...block(0, { type: 'text', text: '' }, textDeltas),
    ...calls.flatMap((call) => block(1, { ...call, input: {} }, inputDeltas(call.input))),
    event('message_delta', { delta: stop, usage: { output_tokens: USAGE.output_tokens } }),
    event('message_stop'),
  ];
}
