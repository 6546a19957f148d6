import { StringDecoder } from 'node:string_decoder';
import { createParser } from 'eventsource-parser';
import { parseJson, parseOr } from '../base/json.ts';
import type { ModelReply } from '../loop/model.ts';
import type { Block } from '../run/content.ts';
import type { Container } from '../run/journal.ts';
import { addUsage, allInputTokens, NO_USAGE } from '../run/run.ts';
import type { ApiUsage } from './cost.ts';
import type { ServerPasses } from './server-passes.ts';

type Delta = Record<string, string> & { type: string };

type StreamEvent =
  | { type: 'message_start'; message: { model: string; usage?: ApiUsage | null; container?: Container | null } }
  | { type: 'content_block_start'; index: number; content_block: Block }
  | { type: 'content_block_delta'; index: number; delta: Delta }
  | {
      type: 'message_delta';
      delta: { stop_reason?: string; stop_details?: ModelReply['stopDetails']; container?: Container | null };
      usage?: ApiUsage;
    }
  | { type: 'message_stop' }
  | { type: 'error'; error: { type: string; message: string }; request_id?: string };

/** Builds a reply from server-sent events. Blocks keep every field that they came with. */
export class ReplyStream {
  model?: string;
  usage: ApiUsage = {};
  stopReason: string | null = null;
  stopDetails: ModelReply['stopDetails'];
  container?: Container;
  /** Of text, thinking and input, so far. */
  chars = 0;
  /** The reply's last event has come. */
  isWhole = false;
  readonly passes?: ServerPasses;
  readonly #blocks = new Map<number, Block>();
  readonly #inputs = new Map<Block, string>();
  readonly #decoder = new StringDecoder();
  readonly #parser = createParser({ onEvent: ({ event, data }) => saysNothing(event) || this.#read(parseEvent(data)) });

  constructor(passes?: ServerPasses) {
    this.passes = passes;
  }

  write(chunk: Uint8Array): void {
    this.#parser.feed(this.#decoder.write(chunk as Buffer));
  }

  finish(): Block[] {
    // A stream can end cleanly in the middle of a call.
    if (!this.isWhole) throw new Error('The stream ended before the reply did');
    // An input that was cut short becomes null, so that it can never look like a whole one.
    for (const [block, json] of this.#inputs) if (json) block.input = parseOr(json, null, parseJson);
    return [...this.#blocks.values()];
  }

  #read(event: StreamEvent): void {
    switch (event.type) {
      case 'message_start':
        this.model = event.message.model;
        this.usage = event.message.usage ?? {};
        this.passes?.begin(allInputTokens(addUsage(NO_USAGE, this.usage)));
        this.container = event.message.container ?? undefined;
        break;
      case 'content_block_start':
        this.#blocks.set(event.index, event.content_block);
        this.passes?.see(event.content_block, this.chars);
        break;
      case 'content_block_delta': {
        const block = this.#blocks.get(event.index);
        if (block) this.#extend(block, event.delta);
        break;
      }
      case 'message_delta':
        this.stopReason = event.delta.stop_reason ?? this.stopReason;
        this.stopDetails = event.delta.stop_details ?? this.stopDetails;
        this.container = event.delta.container ?? this.container;
        // The figures are cumulative, and null where they have not changed.
        for (const [name, value] of Object.entries(event.usage ?? {})) {
          if (value !== null) Object.assign(this.usage, { [name]: value });
        }
        break;
      case 'message_stop':
        this.isWhole = true;
        break;
      case 'error': {
        const { type, message } = event.error;
        throw Object.assign(new Error(message), { type, requestID: event.request_id });
      }
    }
  }

  #extend(block: Block, delta: Delta): void {
    this.chars += (delta.text ?? delta.thinking ?? delta.partial_json ?? '').length;
    switch (delta.type) {
      case 'text_delta':
        block.text = `${block.text ?? ''}${delta.text}`;
        break;
      case 'thinking_delta':
        block.thinking = `${block.thinking ?? ''}${delta.thinking}`;
        break;
      case 'signature_delta':
        block.signature = delta.signature;
        // It holds the thinking that is hidden, which later passes read.
        if (this.passes) this.chars += Math.ceil((delta.signature?.length ?? 0) / 2);
        break;
      case 'input_json_delta':
        this.#inputs.set(block, (this.#inputs.get(block) ?? '') + delta.partial_json);
        break;
      case 'citations_delta':
        block.citations = [...((block.citations as unknown[] | null) ?? []), delta.citation];
        break;
      case 'compaction_delta': {
        const { type: _type, ...fields } = delta;
        Object.assign(block, fields);
        break;
      }
    }
  }
}

/** A gateway may give a call's input whole, as its block begins. */
function parseEvent(data: string): StreamEvent {
  const event: StreamEvent = JSON.parse(data);
  const hasInput = event.type === 'content_block_start' && Object.keys(event.content_block?.input ?? {}).length > 0;
  return hasInput ? (parseJson(data) as StreamEvent) : event;
}

function saysNothing(event?: string): boolean {
  return event === 'ping' || event === 'content_block_stop';
}
