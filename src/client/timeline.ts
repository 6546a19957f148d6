import { z } from 'zod';
import { check } from '../base/errors.ts';
import { readEvents, readOpenStep } from '../run/journal.ts';
import { entryKind } from '../run/journal-format.ts';
import type { RunEvent, Step } from '../run/run.ts';
import type { RunReader } from './reader.ts';
import { MOST_ENTRIES_AN_EVENT } from './slices.ts';

/** What is recorded of a run, but for its context. */
export interface Timeline {
  events: RunEvent[];
  /** A step whose calls have not all ended. */
  open: Step | null;
  /** Set when `maxBytes` has left out events that were asked for. */
  cut?: true;
}

export interface TimelineOptions {
  /** At most this many events: the latest, or with `after` the earliest. Default: all. */
  limit?: number;
  /** Only what follows the event with this id. */
  after?: number;
  /** Only the events whose id is lower. */
  before?: number;
  /** Gives fewer events where they would take more than this, but at least one. Default: no limit. */
  maxBytes?: number;
}

const timelineSchema = z.strictObject({
  limit: z.int().positive().default(Number.POSITIVE_INFINITY),
  after: z.int().min(-1).optional(),
  before: z.int().min(0).optional(),
  maxBytes: z.int().positive().optional(),
});

/** Reads only as much of the journal as the events that are wanted can take up. */
export async function readTimeline(runs: RunReader, id: string, options: TimelineOptions): Promise<Timeline> {
  const { limit, after, before, maxBytes } = check(timelineSchema, options, 'An option');
  const { length, open, steps } = await runs.head(id);
  const end = Math.min(before ?? length, length);
  const backwards = after === undefined;
  const wanted = Math.max(Math.min(MOST_ENTRIES_AN_EVENT * (limit + 1), backwards ? end : end - after - 1), 0);
  const first = backwards ? end - 1 : after + 1;
  let span = wanted;
  if (maxBytes && wanted > 0) {
    // Read backwards, the span may begin inside an event, which is dropped. Twice the entries leave at least one whole event.
    const leastEntries = (backwards ? 2 : 1) * MOST_ENTRIES_AN_EVENT;
    span = (await runs.measure(id, { first, backwards, leastEntries, mostEntries: wanted, mostBytes: maxBytes }))
      .entries;
  }
  const events = backwards
    ? (await readWholeEvents(runs, id, end - span, end)).slice(-limit)
    : readEvents(await runs.journal(id, first, first + span), first).slice(0, limit);
  const timeline = { events, open: open ? readOpenStep(open, steps) : null };
  return span < wanted && events.length < limit ? { ...timeline, cut: true } : timeline;
}

/** `from` may fall inside an event, which is then left out. */
async function readWholeEvents(runs: RunReader, id: string, from: number, to: number): Promise<RunEvent[]> {
  const entries = await runs.journal(id, from, to);
  const isNote = (entry: Buffer): boolean => entryKind(entry) !== 'user' && entryKind(entry) !== 'assistant';
  const skipped = from === 0 ? 0 : entries.findIndex(isNote) + 1;
  return readEvents(entries.slice(skipped), from + skipped);
}
