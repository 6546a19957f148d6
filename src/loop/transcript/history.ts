import { type Json, stringify } from '../../base/json.ts';
import { type Block, isToolUse, type Message, type ToolUse, toContent, userMessage } from '../../run/content.ts';
import { type Container, entryKind, readEvents, type StepNote, SUMMARY } from '../../run/journal.ts';
import { allInputTokens, type Call } from '../../run/run.ts';
import { closeServerCalls, openServerCalls } from './server-calls.ts';

/** A worker's copy of a run's journal. It grows with the run, so that no entry is read or parsed twice. */
export class History {
  readonly entries: Buffer[] = [];
  /** The transcript, as the bytes that are sent. */
  messages: Buffer[] = [];
  /** Every call that the model has made, by its id. */
  readonly uses = new Map<string, ToolUse>();
  /** Those since the last restart. */
  followUps: Buffer[] = [];
  bytes = 0;
  /** The goal has been checked and prepared. */
  isOpened = false;
  openServerCalls: Block[] = [];
  /** The latest that a reply named. */
  container?: Container;
  /** The latest kept reply: its place in `messages`, and its note. */
  #reply?: { index: number; note?: Buffer; tokens?: number };
  /** Follow-ups that the model has not replied to, which a restart keeps. */
  #unanswered: Buffer[] = [];
  readonly #calls: Call[] = [];
  #callsRead = 0;
  #callsBeforeRestart = 0;

  append(entry: Buffer): void {
    const afterMessage = this.messages.length > 0 && this.messages.at(-1) === this.entries.at(-1);
    this.entries.push(entry);
    this.bytes += entry.length;
    switch (entryKind(entry)) {
      case 'goal':
      case 'restart':
        // Made from the goal rather than stored, so that a large goal is kept once.
        this.messages = [encode(userMessage(toContent(this.goal()))), ...this.#unanswered];
        this.isOpened = false;
        this.openServerCalls = [];
        this.container = undefined;
        this.followUps = [...this.#unanswered];
        this.#reply = undefined;
        break;
      case 'prepared':
        if (afterMessage) this.messages[0] = this.messages.pop() as Buffer;
        this.isOpened = true;
        break;
      case 'user':
        if (this.openServerCalls.length > 0 && !holdsResults(entry)) {
          this.messages = this.closedMessages;
          this.openServerCalls = [];
        }
        this.messages.push(entry);
        break;
      case 'message':
        this.#unanswered.push(this.messages.at(-1) as Buffer);
        this.followUps.push(this.messages.at(-1) as Buffer);
        break;
      case 'assistant':
        this.#addReply(entry);
        break;
      case 'step':
        if (entry.includes('"container":{')) this.container = JSON.parse(entry.toString()).container ?? this.container;
        if (this.#reply?.note && afterMessage && JSON.parse(entry.toString()).dropped === SUMMARY) {
          this.messages = [this.messages[0], this.messages.at(-1)] as Buffer[];
          this.#reply = undefined;
        } else if (this.#reply) this.#reply.note ??= entry;
        break;
    }
  }

  /** The transcript, made ready for the user to speak. What closes it is derived, so every worker sends the same. */
  get closedMessages(): Buffer[] {
    const { messages, openServerCalls: open } = this;
    return open.length > 0 ? [...messages, encode(closeServerCalls(open))] : messages;
  }

  goal(): Json {
    return JSON.parse(String(this.entries[0])).goal;
  }

  /** How many tokens the API last counted, and how many messages were in that request. */
  get counted(): { tokens: number; messages: number } | undefined {
    const reply = this.#reply;
    if (!reply?.note) return undefined;
    reply.tokens ??= allTokens(JSON.parse(reply.note.toString()));
    return { tokens: reply.tokens, messages: reply.index };
  }

  /** Parsed on demand: most tools never look. */
  get calls(): readonly Call[] {
    for (const event of readEvents(this.entries.slice(this.#callsRead), this.#callsRead)) {
      if (event.type === 'step') this.#calls.push(...event.step.calls);
      if (event.type === 'restart') this.#callsBeforeRestart = this.#calls.length;
    }
    this.#callsRead = this.entries.length;
    return this.#calls;
  }

  get callsSinceRestart(): Call[] {
    const { calls } = this;
    return calls.slice(this.#callsBeforeRestart);
  }

  #addReply(entry: Buffer): void {
    this.#reply = { index: this.messages.push(entry) - 1 };
    this.isOpened = true;
    this.#unanswered = [];
    const { content }: Message = JSON.parse(entry.toString());
    for (const block of content) if (isToolUse(block)) this.uses.set(block.id, block);
    this.openServerCalls = openServerCalls([...this.openServerCalls, ...content]);
  }
}

function allTokens({ usage }: StepNote): number {
  return allInputTokens(usage) + usage.output_tokens;
}

function holdsResults(message: Buffer): boolean {
  return JSON.parse(message.toString()).content[0]?.type === 'tool_result';
}

export function encode(entry: object): Buffer {
  return Buffer.from(stringify(entry));
}
