// A server with awkward tools, written by hand so that it can break the rules. It outstays the end of its input.
import { createInterface } from 'node:readline';

const any = { type: 'object' };
const pick = {
  $schema: 'http://json-schema.org/draft-07/schema#',
  type: 'object',
  definitions: { pair: { type: 'array', items: [{ type: 'number' }, { type: 'number' }] } },
  oneOf: [
    { properties: { $filter: { type: 'string' } }, required: ['$filter'] },
    { properties: { at: { $ref: '#/definitions/pair' } }, required: ['at'] },
  ],
};
const tools = {
  'geo.find': [pick, (input) => JSON.stringify(input)],
  pid: [any, () => String(process.pid)],
  die: [any, () => process.exit(1)],
  hang: [any, () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)],
};
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'odd', version: '1' },
  }),
  ping: () => ({}),
  'tools/list': () => ({ tools: Object.entries(tools).map(([name, [inputSchema]]) => ({ name, inputSchema })) }),
  'tools/call': (call) => ({ content: [{ type: 'text', text: tools[call.name][1](call.arguments) }] }),
};

setInterval(() => {}, 1000);
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: methods[method](params) }));
}
