/**
 * The fleet's copy of the API's token buckets. `pace:<model>` is JSON, and is forgotten after an idle hour:
 *
 *   buckets     one for each part of a load: `perMinute`, `level`, `peak` (the most that a header has shown),
 *               `fixes` (the sum of all corrections) and `unseen` (taken here, but perhaps not yet by the API).
 *               Calls that wait for their turn are a debt in `level`
 *   at          when they were last refilled
 *   next        a large call that was handed back, for which others leave room
 *   bySecond    until when the buckets hold only a second's worth
 *
 * A script that is sent twice counts a call twice, which the next headers put right.
 */
import type { Load, RateLimits } from '../../run/load.ts';
import { table } from '../lua/call.ts';
import { jsonOf } from '../lua/replies.ts';
import { script } from '../lua/script.ts';

export interface Caller {
  uid: string;
  /** The higher goes first. */
  rank: number;
  /** The longest wait that it will spend in its slot. */
  patienceMs: number;
}

/** For each bucket: what the call's headers should show, less `fixes`, and by how much they may show more. */
export type Ticket = ({ expected: number; unseen: number } | false)[];

/** A call has no ticket if it went before its worker knew of any limit. */
interface Booked {
  load: Load;
  ticket?: Ticket;
}

/** Takes the load from the model's buckets, if its turn comes within the caller's patience. Only then is there a ticket. */
export const book = script('limits/book-load', {
  args: { model: 'text', load: table<Load>(), caller: table<Caller>() },
  reply: jsonOf<{ waitMs: number; ticket?: Ticket }>(),
});

/** Brings the buckets into line with a response's headers. */
export const observe = script('limits/observe-headers', {
  args: { model: 'text', call: table<Booked & { limits: RateLimits; refused: boolean }>() },
});

/** Replaces a call's estimate with what it used. `observed` says that its headers have been given to `observe`. */
export const settleLoad = script('limits/settle-load', {
  args: { model: 'text', call: table<Booked & { used: Load; observed: boolean }>() },
});
