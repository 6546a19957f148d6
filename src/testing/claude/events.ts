import type { Block } from './blocks.ts';
import type { Reply } from './message.ts';
import { isServerResult } from './passes.ts';

const MOST_DELTAS = 8;
const LEAST_DELTA_LENGTH = 6;

export const frame = (type: string, fields: object = {}): string =>
  `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;

/** A reply as server-sent events, from `message_start` to `message_stop`. */
export function toEvents({ message, cutInput, usageAfter }: Reply): string[] {
  const { content, stop_reason, stop_sequence = null, stop_details, usage } = message;
  // The split of cache writes by TTL is only in the first event, and `iterations` only in the last.
  const early = {
    ...(usageAfter?.(0) ?? usage),
    output_tokens: Math.min(1, usage?.output_tokens ?? 0),
    iterations: undefined,
  };
  const late = { ...usage, cache_creation: undefined, service_tier: undefined, inference_geo: undefined };
  const unfinished = { content: [], stop_reason: null, stop_sequence: null, stop_details: stop_details && null };
  return [
    frame('message_start', { message: { ...message, ...unfinished, usage: early } }),
    frame('ping'),
    ...content.flatMap((block, index) =>
      blockEvents(block, index, index === content.length - 1 ? cutInput : undefined),
    ),
    frame('message_delta', { delta: { stop_reason, stop_sequence, stop_details }, usage: late }),
    frame('message_stop'),
  ];
}

/** The index of the block that this event begins, if that is the result of a server tool. */
export function serverResultAt(event: string): number | undefined {
  if (!event.startsWith('event: content_block_start')) return undefined;
  const { index, content_block } = JSON.parse(event.slice(event.indexOf('{')));
  return isServerResult(content_block) ? index : undefined;
}

function blockEvents(block: Block, index: number, cutInput: string | undefined): string[] {
  const { start, deltas } = split(block, cutInput);
  return [
    frame('content_block_start', { index, content_block: { ...block, ...start } }),
    ...deltas.map((delta) => frame('content_block_delta', { index, delta })),
    ...(cutInput === undefined ? [frame('content_block_stop', { index })] : []),
  ];
}

/** Which fields start empty, and the deltas that fill them. Any other block comes whole. */
function split(block: Block, cutInput: string | undefined): { start?: object; deltas: object[] } {
  switch (block.type) {
    case 'text': {
      const citations = Array.isArray(block.citations) ? block.citations : undefined;
      return {
        start: { text: '', ...(citations && { citations: [] }) },
        deltas: [
          ...(citations ?? []).map((citation) => ({ type: 'citations_delta', citation })),
          ...pieces(block.text).map((text) => ({ type: 'text_delta', text })),
        ],
      };
    }
    case 'thinking':
      return {
        start: { thinking: '', signature: '' },
        deltas: [
          ...pieces(block.thinking).map((thinking) => ({ type: 'thinking_delta', thinking })),
          { type: 'signature_delta', signature: block.signature },
        ],
      };
    case 'tool_use':
    case 'server_tool_use': {
      const json = cutInput ?? JSON.stringify(block.input);
      const parts = ['', ...(json === '{}' ? [] : pieces(json))];
      return {
        start: { input: {} },
        deltas: parts.map((partial_json) => ({ type: 'input_json_delta', partial_json })),
      };
    }
    case 'compaction':
      return { start: { content: null }, deltas: [{ type: 'compaction_delta', content: block.content }] };
    default:
      return { deltas: [] };
  }
}

function pieces(text = ''): string[] {
  const length = Math.max(LEAST_DELTA_LENGTH, Math.ceil(text.length / MOST_DELTAS));
  const found: string[] = [];
  for (let from = 0, to = 0; from < text.length; from = to) {
    to = from + length;
    if ((text.codePointAt(to - 1) ?? 0) > 0xffff) to++; // Never between the halves of a pair.
    found.push(text.slice(from, to));
  }
  return found;
}
