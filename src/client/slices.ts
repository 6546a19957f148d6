import { SMALL_BYTES } from '../base/byte-budget.ts';
import { readEvents } from '../run/journal.ts';
import type { RunEvent } from '../run/run.ts';
import { checkId } from './lookup.ts';
import type { RunReader, Span } from './reader.ts';
import { ignoreOutage } from './watcher.ts';

// The longest event is a step: the model's reply, the results of its calls, and the note that records both.
export const MOST_ENTRIES_AN_EVENT = 3;
const MOST_ENTRIES_A_SLICE = 200;

/** A few events whose size is known before they are read, so that a reader can first make room. */
export interface Slice {
  bytes: number;
  /** The cursor moves on only when this succeeds, so a slice that failed to be read is offered again. */
  read(): Promise<RunEvent[]>;
}

/** Reads a run's events a slice at a time, so that no more than one large event is in memory. */
export class JournalCursor {
  readonly #runs: RunReader;
  readonly #id: string;
  #next: number;

  constructor(runs: RunReader, id: string, after = -1) {
    this.#runs = runs;
    this.#id = checkId(id);
    this.#next = after + 1;
  }

  /** The next slice, if the journal goes on, and where the run stands. */
  async look(): Promise<{ span: Span; slice?: Slice }> {
    const first = this.#next;
    const bounds = { leastEntries: MOST_ENTRIES_AN_EVENT, mostEntries: MOST_ENTRIES_A_SLICE, mostBytes: SMALL_BYTES };
    const span = await this.#runs.measure(this.#id, { first, ...bounds });
    if (span.entries === 0) return { span };
    const read = async (): Promise<RunEvent[]> => {
      const events = readEvents(await this.#runs.journal(this.#id, first, first + span.entries), first);
      // The slice may end inside an event, whose first entries are then read again with the next.
      this.#next = (events.at(-1)?.id ?? first + span.entries - 1) + 1;
      return events;
    };
    return { span, slice: { bytes: span.bytes, read } };
  }

  /** The slices up to the entry `end`, or a little past it. Each must be read before the next is asked for. */
  async *slicesUpTo(end: number): AsyncGenerator<Slice> {
    while (this.#next < end) {
      const { slice } = await this.look();
      if (!slice) return;
      yield slice;
    }
  }

  /** As `slicesUpTo`, beginning with `first`. If Redis is away it ends early without throwing, so the caller can try again. */
  async *catchUp(end: number, first?: Slice): AsyncGenerator<Slice> {
    for (let slice = first; slice; ) {
      const { bytes, read } = slice;
      const before = this.#next;
      yield { bytes, read: async () => (await read().catch(ignoreOutage)) ?? [] };
      if (this.#next === before || this.hasReached(end)) return;
      slice = (await this.look().catch(ignoreOutage))?.slice;
    }
  }

  hasReached(end: number): boolean {
    return this.#next >= end;
  }
}
