import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { json } from 'node:stream/consumers';
import { crc32 } from 'node:zlib';
import { AnthropicBedrock } from '@anthropic-ai/bedrock-sdk';
import { AnthropicVertex } from '@anthropic-ai/vertex-sdk';
import { startFakeClaude } from 'stepherd/testing';
import { expect, onTestFinished } from 'vitest';

// Static credentials, so that no client goes looking for any.
export const AWS = { awsRegion: 'us-east-1', awsAccessKey: 'dummy', awsSecretKey: 'dummy', apiKey: null };
const authClient = { getRequestHeaders: async () => new Headers({ authorization: 'Bearer dummy' }) };

export const bedrock = (baseURL, more) => new AnthropicBedrock({ baseURL, ...AWS, ...more });
export const vertex = (baseURL, more) =>
  new AnthropicVertex({ baseURL, region: 'global', projectId: 'shop', authClient, ...more });

export async function listen(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

/** Takes Bedrock's and Vertex's requests, and has the strict fake Claude answer them. */
export async function platformOf(script) {
  const claude = await startFakeClaude({ script });
  onTestFinished(() => claude.close().then(() => expect(claude.rejected).toEqual([])));
  const seen = [];
  const { url } = await listen(async (request, response) => {
    const { anthropic_version: version, ...body } = await json(request);
    seen.push({ path: decodeURIComponent(request.url), version, body, authorization: request.headers.authorization });
    const answer = await fetch(`${claude.url}/v1/messages`, {
      method: 'POST',
      headers: { 'x-api-key': 'scripted', 'anthropic-version': '2023-06-01', 'content-type': 'application/json' },
      body: JSON.stringify({ ...body, model: 'claude-haiku-4-5', stream: true }),
    });
    const events = await answer.text();
    if (!request.url.startsWith('/model/')) return response.setHeader('content-type', 'text/event-stream').end(events);
    const chunks = events.match(/(?<=^data: ).*/gm).map((data) => ({ bytes: Buffer.from(data).toString('base64') }));
    response.writeHead(200, EVENT_STREAM).end(Buffer.concat(chunks.map((chunk) => frame('event', 'chunk', chunk))));
  });
  return { url, seen };
}

export const EVENT_STREAM = { 'content-type': 'application/vnd.amazon.eventstream' };

/** One message of AWS's event-stream framing. */
export function frame(kind, name, payload) {
  const uint32 = (value) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const withChecksum = (...parts) => Buffer.concat([...parts, uint32(crc32(Buffer.concat(parts)))]);
  const header = (key, value) =>
    Buffer.from([key.length, ...Buffer.from(key), 7, 0, value.length, ...Buffer.from(value)]);
  const headers = Buffer.concat([header(':message-type', kind), header(`:${kind}-type`, name)]);
  const body = Buffer.from(JSON.stringify(payload));
  return withChecksum(withChecksum(uint32(16 + headers.length + body.length), uint32(headers.length)), headers, body);
}

/** A proxy that joins every tunnel to `target`, whichever host was asked for. */
export async function proxyTo(target) {
  const { server, url } = await listen();
  const tunnels = [];
  server.on('connect', ({ url: host, headers }, socket) => {
    tunnels.push({ host, authorization: headers['proxy-authorization'] });
    const onward = connect(new URL(target).port, '127.0.0.1');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    for (const end of [socket, onward]) end.on('error', () => {});
    socket.pipe(onward).pipe(socket);
  });
  return { url, tunnels };
}
