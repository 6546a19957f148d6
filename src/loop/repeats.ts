/**
 * Finds loops. A step's print is the hash of its calls, then the hash of what the model saw of them, and then, if that
 * held fresh ids or times, its hash without them. A loop is a stretch of prints that repeats with a period of one to
 * five steps, and a "time" is one round of it.
 */
import { type Content, type ToolUse, textsOf } from '../run/content.ts';
import type { CallOutcome } from '../run/journal.ts';
import { fingerprint } from '../run/json.ts';
import { withoutNoise } from './noise.ts';

const LONGEST_CYCLE = 5;
const PERIODS = Array.from({ length: LONGEST_CYCLE }, (_, index) => index + 1);
const HASH_CHARS = 11;

export interface Repeat {
  /** Which time these calls have given exactly these results; 1 when the step repeats nothing. */
  time: number;
  /** The same count, when fresh ids and times are overlooked. */
  timeAlike: number;
  print: string;
}

/** Before the calls run: the repeats that this step would be, if they gave what they gave in a recent step. */
export function foreseeRepeats(calls: ToolUse[], prints: string[]): Repeat[] {
  const callsHash = hashAll(calls.map(hashCall));
  return prints
    .slice(-LONGEST_CYCLE)
    .filter((print) => print.startsWith(callsHash))
    .map((print) => repeatOf(print, prints));
}

/** After they have run. */
export function findRepeat(answered: { use: ToolUse; outcome: CallOutcome }[], prints: string[]): Repeat {
  const calls = answered.map(({ use }) => hashCall(use));
  const seen = answered.map(({ outcome: { error, shown = '' } }) => (error ? error.code + error.message : shown));
  const quiet = seen.map(quieten);
  const hashSeen = (contents: Content[]): string =>
    hashAll(contents.map((content, index) => calls[index] + fingerprint(content)));
  const isNoisy = quiet.some((content, index) => content !== seen[index]);
  return repeatOf(hashAll(calls) + hashSeen(seen) + (isNoisy ? hashSeen(quiet) : ''), prints);
}

/** The prints to keep: none from before the longest stretch that could still become a loop. */
export function remember(prints: string[], print: string): string[] {
  const all = [...prints, print];
  const longest = Math.max(
    ...[...stretches(all.map(exactly)), ...stretches(all.map(roughly))].map(({ length }) => length),
  );
  return all.slice(-longest);
}

function repeatOf(print: string, prints: string[]): Repeat {
  const all = [...prints, print];
  return { time: countTimes(all.map(exactly)), timeAlike: countTimes(all.map(roughly)), print };
}

function exactly(print: string): string {
  return print.slice(0, 2 * HASH_CHARS);
}

function roughly(print: string): string {
  return print.slice(0, HASH_CHARS) + print.slice(-HASH_CHARS);
}

/** The bytes of images and documents are left as they are. */
function quieten(content: Content): Content {
  if (typeof content === 'string') return withoutNoise(content);
  return content.map((block) =>
    block.type === 'text' ? { ...block, text: withoutNoise(textsOf([block]).join()) } : block,
  );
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
