/**
 * Finds loops. A step's signature is up to three hashes, joined: of its calls; of the results that the model saw; and,
 * if a recent step made the same calls, of those results without fresh ids and times. A loop is a stretch of
 * signatures that repeats with a period of one to five steps, and a "time" is one round of it.
 */

import { fingerprint } from '../../base/json.ts';
import { type Content, type ToolUse, textsOf } from '../../run/content.ts';
import { withoutNoise } from './noise.ts';
import type { Answered } from './results.ts';

const LONGEST_CYCLE = 5;
const PERIODS = Array.from({ length: LONGEST_CYCLE }, (_, index) => index + 1);
const HASH_CHARS = 11;

export interface Repeat {
  /** Which time these calls have given exactly these results; 1 when the step repeats nothing. */
  time: number;
  /** The same count, when fresh ids and times are overlooked. */
  timeAlike: number;
  signature: string;
}

/** Before the calls run: the repeats that this step would be, if they gave what they gave in a recent step. */
export function foreseeRepeats(calls: ToolUse[], signatures: string[]): Repeat[] {
  const callsHash = hashAll(calls.map(hashCall));
  return signatures
    .slice(-LONGEST_CYCLE)
    .filter((signature) => signature.startsWith(callsHash))
    .map((signature) => repeatOf(signature, signatures));
}

/** After they have run. */
export function findRepeat(answered: Answered[], signatures: string[]): Repeat {
  const calls = answered.map(({ use }) => hashCall(use));
  const seen = answered.map(({ outcome: { error, shown = '' } }) => (error ? error.code + error.message : shown));
  const hashSeen = (contents: Content[]): string =>
    hashAll(contents.map((content, index) => calls[index] + fingerprint(content)));
  const callsHash = hashAll(calls);
  // Looking for noise costs more than the rest, and most steps make new calls.
  const isAgain = signatures.slice(-LONGEST_CYCLE).some((signature) => signature.startsWith(callsHash));
  return repeatOf(callsHash + hashSeen(seen) + (isAgain ? hashSeen(seen.map(maskNoise)) : ''), signatures);
}

/** The signatures to keep: none from before the longest stretch that could still become a loop. */
export function remember(signatures: string[], signature: string): string[] {
  const all = [...signatures, signature];
  return all.slice(-Math.max(...stretches(all, isAlike).map(({ length }) => length)));
}

function repeatOf(signature: string, signatures: string[]): Repeat {
  const all = [...signatures, signature];
  return { time: countTimes(all, isExact), timeAlike: countTimes(all, isAlike), signature };
}

type Match = (earlier: string, later: string) => boolean;

const isExact: Match = (earlier, later) => later.startsWith(earlier.slice(0, 2 * HASH_CHARS));

/** A loop's first round has no third hash, and is taken to be like the second. */
const isAlike: Match = (earlier, later) =>
  isExact(earlier, later) ||
  (later.length > 2 * HASH_CHARS &&
    later.startsWith(earlier.slice(0, HASH_CHARS)) &&
    later.endsWith(earlier.slice(2 * HASH_CHARS)));

/** The bytes of images and documents are left as they are. */
function maskNoise(content: Content): Content {
  if (typeof content === 'string') return withoutNoise(content);
  return content.map((block) =>
    block.type === 'text' ? { ...block, text: withoutNoise(textsOf([block]).join()) } : block,
  );
}

function countTimes(signatures: string[], match: Match): number {
  return Math.max(...stretches(signatures, match).map(({ period, length }) => Math.ceil(length / period)));
}

/** For each period, the length of the latest stretch that repeats with it. */
function stretches(signatures: string[], match: Match): { period: number; length: number }[] {
  return PERIODS.map((period) => {
    let length = period;
    const back = (steps: number): string => signatures.at(-1 - steps) as string;
    while (length < signatures.length && match(back(length), back(length - period))) length += 1;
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
