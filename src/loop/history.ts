import { isToolUse, type Message, toContent, userMessage } from '../run/content.ts';
import { entryKind, readEvents } from '../run/journal.ts';
import { stringify } from '../run/json.ts';
import type { Call } from '../run/run.ts';

/** A worker's copy of a run's journal. It grows with the run, so that no entry is read or parsed twice. */
export class History {
  readonly entries: Buffer[] = [];
  /** The transcript, as the bytes that are sent. */
  messages: Buffer[] = [];
  readonly callIds = new Set<string>();
  bytes = 0;
  readonly #calls: Call[] = [];
  #callsRead = 0;

  append(entry: Buffer): void {
    this.entries.push(entry);
    this.bytes += entry.length;
    const kind = entryKind(entry);
    if (kind === 'user' || kind === 'assistant') this.messages.push(entry);
    if (kind === 'goal' || kind === 'restart') this.messages = [this.#opening()];
    if (kind === 'assistant') {
      const { content }: Message = JSON.parse(entry.toString());
      for (const block of content) if (isToolUse(block)) this.callIds.add(block.id);
    }
  }

  /** Parsed on demand: most tools never look. */
  get calls(): readonly Call[] {
    for (const event of readEvents(this.entries.slice(this.#callsRead), this.#callsRead)) {
      if (event.type === 'step') this.#calls.push(...event.step.calls);
    }
    this.#callsRead = this.entries.length;
    return this.#calls;
  }

  // Made from the goal rather than stored, so that a large goal is kept once.
  #opening(): Buffer {
    const { goal } = JSON.parse(String(this.entries[0]));
    return encode(userMessage(toContent(goal)));
  }
}

export function encode(entry: object): Buffer {
  return Buffer.from(stringify(entry));
}
