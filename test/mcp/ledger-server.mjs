// A server with 64-bit ids, as one in another language has. It writes its JSON as text, so that no number is rounded.
// With no argument it serves stdio. With "json" or "sse" it serves HTTP, answers in that form, and sends its port.
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

const ID = '{"type":"integer","minimum":-9223372036854775808,"maximum":9223372036854775807}';
const FIELDS = `{
  "id": ${ID},
  "others": {"type":"array","items":{"anyOf":[${ID},{"type":"null"}]}},
  "account": {"type":"integer","enum":[9007199254740993,7]},
  "label": {"type":"string"},
  "weight": {"type":"number"},
  "small": {"type":"integer","maximum":9007199254740991}
}`.replaceAll('\n', '');

function answer(request) {
  const { id, method, params } = JSON.parse(request);
  const results = {
    initialize: () =>
      `{"protocolVersion":"${params.protocolVersion}","capabilities":{"tools":{}},"serverInfo":{"name":"ledger","version":"1"}}`,
    'tools/list': () =>
      `{"tools":[{"name":"echo","inputSchema":{"type":"object","properties":${FIELDS}}},{"name":"last","inputSchema":{"type":"object"}}]}`,
    'tools/call': () =>
      params.name === 'echo'
        ? JSON.stringify({ content: [{ type: 'text', text: request }] })
        : `{"content":[],"structuredContent":{"id":9007199254740993,"maximum":-9007199254740995,"count":3,"memo":"${'é'.repeat(70_000)}"}}`,
  };
  return id === undefined ? undefined : `{"jsonrpc":"2.0","id":${id},"result":${results[method]?.() ?? '{}'}}`;
}

const [form] = process.argv.slice(2);
if (form) {
  const server = createServer(async (request, response) => {
    const json = answer(await text(request));
    if (!json) return response.writeHead(202).end();
    if (form === 'json') return response.writeHead(200, { 'content-type': 'application/json' }).end(json);
    const lines = json.replace('"result":', '"result":\r\ndata: ');
    response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .end(`: hello\r\nretry: 50\r\ndata: ${lines}\r\n\r\n`);
  }).listen(0, '127.0.0.1', () => process.send(server.address().port));
} else {
  for await (const line of createInterface({ input: process.stdin })) {
    const json = answer(line);
    if (json) console.log(json);
  }
}
