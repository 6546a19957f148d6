import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { deflateSync } from 'node:zlib';
import { reply } from 'stepherd/testing';
import { onTestFinished } from 'vitest';

export const SEARCH = { type: 'web_search_20260318', name: 'web_search' };
export const FETCH = { type: 'web_fetch_20260318', name: 'web_fetch' };

export const billOf = (fleet) => fleet.claude.bill().totalUsd;
export const limitNamedIn = ({ message }) => Number(/\$([\d.]+) would cover/.exec(message)[1]);

/** A PDF whose pages are in a compressed stream of objects. `appended` is what a later save added. */
export function pdfOf(pages, appended = '') {
  const packed = deflateSync('<< /Type /Page >>\n'.repeat(pages));
  const parts = [
    '%PDF-1.7\n3 0 obj << /Type /ObjStm /Filter /FlateDecode >>\nstream\n',
    packed,
    `\nendstream\n${appended}`,
  ];
  return documentOf(Buffer.concat(parts.map((part) => Buffer.from(part))));
}

export const documentOf = (bytes) => ({
  type: 'document',
  source: { type: 'base64', media_type: 'application/pdf', data: Buffer.from(bytes).toString('base64') },
});

/** One use of each kind, as its two blocks. */
export const searched = (id, bytes) => [
  { type: 'server_tool_use', id, name: 'web_search', input: { query: id } },
  {
    type: 'web_search_tool_result',
    tool_use_id: id,
    content: [
      { type: 'web_search_result', url: 'https://example.com', title: id, encrypted_content: 'x'.repeat(bytes) },
    ],
  },
];
export const fetched = (id, document) => [
  { type: 'server_tool_use', id, name: 'web_fetch', input: { url: 'https://example.com' } },
  { type: 'web_fetch_tool_result', tool_use_id: id, content: { type: 'web_fetch_result', content: document } },
];
export const pageOf = (bytes) => ({
  type: 'document',
  source: { type: 'text', media_type: 'text/plain', data: 'x'.repeat(bytes) },
});

export const research = (...uses) => reply({ content: [...uses.flat(), { type: 'text', text: 'Found it.' }] });
export const searches = (count, bytes) => Array.from({ length: count }, (_, n) => searched(`srvtoolu_s${n}`, bytes));

/** A gateway before the fake. `answer` may give a status and a body for a path, in place of the fake's. */
export async function gatewayTo({ url }, answer) {
  const server = createServer((incoming, outgoing) => {
    const [status, body] = answer(incoming.url) ?? [];
    const { method, headers } = incoming;
    if (status) incoming.resume().on('end', () => outgoing.writeHead(status, JSON_TYPE).end(JSON.stringify(body)));
    else incoming.pipe(request(url + incoming.url, { method, headers }, (from) => relay(from, outgoing)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const JSON_TYPE = { 'content-type': 'application/json' };
const relay = (from, to) => from.pipe(to.writeHead(from.statusCode, from.headers));

/** A reply as server-sent events, written by hand. */
export const streamOf = (...events) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
