import type { Json } from '../../base/json.ts';
import { type Block, isToolUse, type Message, type ToolUse, toContent, userMessage } from '../../run/content.ts';
import { type Container, readEvents, type StepNote, SUMMARY } from '../../run/journal.ts';
import { encode, entryKind, mayNameContainer } from '../../run/journal-format.ts';
import { allInputTokens, type Call } from '../../run/run.ts';
import { closeServerCalls, openServerCalls } from './server-calls.ts';

/**
 * A run's conversation with the model, built from its journal one entry at a time. A worker keeps it between steps,
 * so that no entry is read or parsed twice.
 */
export class Transcript {
  /** The whole journal, notes included. */
  readonly entries: Buffer[] = [];
  /** The messages of the next request, as the bytes that are sent. */
  messages: Buffer[] = [];
  /** Every call that the model has made, by its id. */
  readonly uses = new Map<string, ToolUse>();
  /** The messages that users have sent to the run since its last restart. */
  followUps: Buffer[] = [];
  bytes = 0;
  /** The goal has been checked and prepared. */
  isOpened = false;
  openServerCalls: Block[] = [];
  /** The code-execution container that a reply last named. */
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
        if (mayNameContainer(entry)) this.container = JSON.parse(entry.toString()).container ?? this.container;
        if (this.#reply?.note && afterMessage && JSON.parse(entry.toString()).dropped === SUMMARY) {
          this.messages = [this.messages[0], this.messages.at(-1)] as Buffer[];
          this.#reply = undefined;
        } else if (this.#reply) this.#reply.note ??= entry;
        break;
    }
  }

  /** The messages, with any open server calls answered, since the API accepts no user text until they are. */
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

  /** The run's finished calls. They are parsed on demand, because most tools never read `ctx.calls`. */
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
