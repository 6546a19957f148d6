/**
 * The official client reads and writes JSON with JavaScript's numbers, which round a 64-bit integer. So messages are
 * rewritten as text on their way in and out, and inside this process such an integer is its digits, as everywhere.
 */
import { randomUUID } from 'node:crypto';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { parseJson } from '../base/json.ts';

/** Random, so that no text of a model's can pass for a marked integer. */
const MARK = `integer-${randomUUID()}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, 'g');
const BOUND = /^(exclusiveM|m)(in|ax)(imum|Length|Items|Properties|Contains)$|^multipleOf$/;

/** Whether a value is what `parseJson` makes of a whole number past 2^53. */
export function isBigInteger(value: unknown): value is string {
  return typeof value === 'string' && /^-?[1-9]\d{15,}$/.test(value) && !Number.isSafeInteger(Number(value));
}

/** Text that `outgoing` writes as a number, with no quotes. */
export function markInteger(digits: string): string {
  return MARK + digits;
}

export function outgoing(json: string): string {
  return json.replace(MARKED, '$1');
}

/** What is not JSON is left for the client to refuse. */
export function incoming(json: string): string {
  if (!/\d{16}|\.\d{15}/.test(json)) return json;
  try {
    const message = parseJson(json) as { result?: { tools?: unknown } };
    return JSON.stringify(message, message.result?.tools ? boundAsNumber : undefined);
  } catch {
    return json;
  }
}

// Many servers bound an integer at 2^63, and a schema whose bound is text is not valid.
function boundAsNumber(keyword: string, value: unknown): unknown {
  return isBigInteger(value) && BOUND.test(keyword) ? Number(value) : value;
}

/** As `fetch`, with the messages of both bodies rewritten. */
export async function fetchWhole(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, typeof init?.body === 'string' ? { ...init, body: outgoing(init.body) } : init);
  if (response.status !== 200 || !response.body) return response;
  const isStream = /^text\/event-stream/i.test(response.headers.get('content-type') ?? '');
  return new Response(isStream ? incomingEvents(response.body) : incoming(await response.text()), response);
}

function incomingEvents(body: NonNullable<Response['body']>): ReadableStream<Uint8Array> {
  let write: (text: string) => void;
  const rewrite = new TransformStream<{ id?: string; event?: string; data: string }, string>({
    start(events) {
      write = (text) => events.enqueue(text);
    },
    transform({ id, event, data }) {
      const head = `${id === undefined ? '' : `id: ${id}\n`}${event ? `event: ${event}\n` : ''}`;
      write(`${head}data: ${incoming(data).replaceAll('\n', '\ndata: ')}\n\n`);
    },
  });
  return body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream({ onRetry: (ms) => write(`retry: ${ms}\n\n`) }))
    .pipeThrough(rewrite)
    .pipeThrough(new TextEncoderStream());
}
