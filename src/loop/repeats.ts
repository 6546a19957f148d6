/**
 * Finds loops. A step's print is the hash of its calls and the hash of what the model saw of them. A loop is a
 * stretch of prints that repeats with a period of one to five steps, and a "time" is one round of it.
 */
import type { ToolUse } from '../run/content.ts';
import type { CallOutcome } from '../run/journal.ts';
import { fingerprint } from '../run/json.ts';

export const WARN_AT = 3;
export const REFUSE_AT = 4;
export const STOP_AT = 5;
const LONGEST_CYCLE = 5;
const PERIODS = Array.from({ length: LONGEST_CYCLE }, (_, index) => index + 1);
const HASH_CHARS = 11;

export interface Repeat {
  /** 1 when the step repeats nothing. */
  time: number;
  print: string;
}

/** Before the calls run: which time this would be, if they gave what they gave a round ago. */
export function foreseeRepeat(calls: ToolUse[], prints: string[]): Repeat {
  const callsHash = hashAll(calls.map(hashCall));
  return prints
    .slice(-LONGEST_CYCLE)
    .filter((print) => print.startsWith(callsHash))
    .map((print) => ({ time: countTimes([...prints, print]), print }))
    .reduce((most, repeat) => (repeat.time > most.time ? repeat : most), { time: 1, print: callsHash });
}

/** After they have run. */
export function findRepeat(answered: { use: ToolUse; outcome: CallOutcome }[], prints: string[]): Repeat {
  const calls = answered.map(({ use }) => hashCall(use));
  const seen = answered.map(
    ({ outcome: { error, shown } }, index) => calls[index] + fingerprint(error ? error.code + error.message : shown),
  );
  const print = hashAll(calls) + hashAll(seen);
  return { time: countTimes([...prints, print]), print };
}

/** The prints to keep: none from before the longest stretch that could still become a loop. */
export function remember(prints: string[], print: string): string[] {
  const all = [...prints, print];
  const longest = Math.max(...stretches(all).map(({ length }) => length));
  return all.slice(-longest);
}

function countTimes(prints: string[]): number {
  return Math.max(...stretches(prints).map(({ period, length }) => Math.ceil(length / period)));
}

/** For each period, the length of the latest stretch that repeats with it. */
function stretches(prints: string[]): { period: number; length: number }[] {
  return PERIODS.map((period) => {
    let length = period;
    while (length < prints.length && prints.at(-1 - length) === prints.at(-1 - length + period)) length += 1;
    return { period, length };
  });
}

function hashCall({ name, input }: ToolUse): string {
  return fingerprint([name, input]);
}

// Sorted, because the order of calls within a reply does not make it a new step.
function hashAll(hashes: string[]): string {
  return fingerprint(hashes.toSorted().join()).slice(0, HASH_CHARS);
}
