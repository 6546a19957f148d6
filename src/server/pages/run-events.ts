/** A run's events for its page. One result may be 16 MB, so each event is drawn and dropped before the next is read. */

import { found } from '../../client/lookup.ts';
import { entryKind, readEvents, readOpenStep } from '../../run/journal.ts';
import type { RunEvent, Step } from '../../run/run.ts';
import { readHead, readJournal } from '../../store/runs.ts';
import type { Store } from '../../store/store.ts';

const EVENTS_A_PAGE = 50;
// A reply, its results and the note on both.
const MOST_ENTRIES_AN_EVENT = 3;
const ENTRIES_A_PAGE = MOST_ENTRIES_AN_EVENT * (EVENTS_A_PAGE + 1);

export interface Place {
  after?: number;
  before?: number;
}

export interface DrawnEvents {
  events: { id: number; html: string }[];
  open: string | null;
  isLatest: boolean;
}

interface Drawing {
  event(event: RunEvent): unknown;
  open(step: Step): unknown;
}

/** By default the timeline's end, which then follows the run. */
export async function drawEvents(store: Store, id: string, place: Place, draw: Drawing): Promise<DrawnEvents> {
  const { length, open, steps } = found(id, await readHead(store, id));

  async function drawPage({ after, before = length }: Place): Promise<DrawnEvents['events']> {
    const end = Math.min(before, length);
    const from = after === undefined ? Math.max(end - ENTRIES_A_PAGE, 0) : after + 1;
    const drawn: DrawnEvents['events'] = [];
    for await (const { first, entries } of eachEvent(store, id, from, end)) {
      // Counted back from the end, `from` may fall inside an event.
      if (after === undefined && first === from && from > 0) continue;
      const [event] = readEvents(entries, first) as [RunEvent];
      drawn.push({ id: event.id, html: detach(draw.event(event)) });
      if (after !== undefined && drawn.length === EVENTS_A_PAGE) break;
    }
    return drawn.slice(-EVENTS_A_PAGE);
  }

  if (place.after !== undefined || place.before !== undefined) {
    const events = await drawPage(place);
    const hasRunOut = events.length < (place.after === undefined ? 1 : EVENTS_A_PAGE);
    if (!hasRunOut) return { events, open: null, isLatest: false };
  }
  return {
    events: await drawPage({}),
    open: open ? detach(draw.open(readOpenStep(open, steps))) : null,
    isLatest: true,
  };
}

/** The entries of each event, and the place in the journal of the first. */
async function* eachEvent(
  store: Store,
  id: string,
  from: number,
  to: number,
): AsyncGenerator<{ first: number; entries: Buffer[] }> {
  let entries: Buffer[] = [];
  for (let next = from, first = from; next < to; next += MOST_ENTRIES_AN_EVENT) {
    for (const entry of await readJournal(store, id, next, Math.min(next + MOST_ENTRIES_AN_EVENT, to))) {
      entries.push(entry);
      if (entryKind(entry) === 'user' || entryKind(entry) === 'assistant') continue;
      yield { first, entries };
      first += entries.length;
      entries = [];
    }
  }
}

/** An excerpt keeps the whole of the text that it was cut from in memory, until it is copied. */
function detach(markup: unknown): string {
  return Buffer.from(String(markup)).toString();
}
