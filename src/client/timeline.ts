import { z } from 'zod';
import { check } from '../run/errors.ts';
import { entryKind, readEvents, readOpenStep } from '../run/journal.ts';
import type { RunEvent, Step } from '../run/run.ts';
import { readHead, readJournal } from '../store/runs.ts';
import type { Store } from '../store/store.ts';
import { checkId, found } from './lookup.ts';

/** What is recorded of a run, but for its context. */
export interface Timeline {
  events: RunEvent[];
  /** A step whose calls have not all ended. */
  open: Step | null;
}

export interface TimelineOptions {
  /** At most this many events: the latest, or with `after` the earliest. Default: all. */
  limit?: number;
  /** Only what follows the event with this id. */
  after?: number;
  /** Only the events whose id is lower. */
  before?: number;
}

const timelineSchema = z.strictObject({
  limit: z.int().positive().default(Number.POSITIVE_INFINITY),
  after: z.int().min(-1).optional(),
  before: z.int().min(0).optional(),
});

// A reply, its results and the note on both.
const MOST_ENTRIES_AN_EVENT = 3;

/** Reads only as much of the journal as the events that are wanted can take up. */
export async function readTimeline(store: Store, id: string, options: TimelineOptions): Promise<Timeline> {
  const { limit, after, before } = check(timelineSchema, options, 'An option');
  const { length, open, steps } = found(id, await readHead(store, checkId(id)));
  const end = Math.min(before ?? length, length);
  const span = MOST_ENTRIES_AN_EVENT * (limit + 1);
  const events =
    after === undefined
      ? (await readWholeEvents(store, id, Math.max(end - span, 0), end)).slice(-limit)
      : readEvents(await readJournal(store, id, after + 1, Math.min(after + 1 + span, end)), after + 1).slice(0, limit);
  return { events, open: open ? readOpenStep(open, steps) : null };
}

/** `from` may fall inside an event, which is then left out. */
async function readWholeEvents(store: Store, id: string, from: number, to: number): Promise<RunEvent[]> {
  const entries = await readJournal(store, id, from, to);
  const isNote = (entry: Buffer): boolean => entryKind(entry) !== 'user' && entryKind(entry) !== 'assistant';
  const skipped = from === 0 ? 0 : entries.findIndex(isNote) + 1;
  return readEvents(entries.slice(skipped), from + skipped);
}
