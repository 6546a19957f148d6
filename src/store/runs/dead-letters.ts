import { z } from 'zod';
import type { DeadLetter } from '../../run/run.ts';
import { count, flag, maybeText, record } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import { isReference, readText } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';
import { parsePayload, previewOfGoal } from './previews.ts';
import { timeOfStamp } from './reading.ts';

export interface DeadLetterFilter {
  agent?: string;
  reason?: string;
}

export interface Stamped extends DeadLetter {
  stamp: number;
}

export interface DeadLetterGroup {
  agent: string;
  reason: string;
  count: number;
  firstSeen: string;
  lastSeen: string;
  /** The latest, without its payload. */
  sample: DeadLetter;
}

const LISTED_PAYLOAD_BYTES = 16 * 1024;

const stored = record({
  id: z.string(),
  kind: z.enum(['run', 'goal', 'webhook']).default('run'),
  agent: z.string(),
  reason: z.string(),
  message: z.string(),
  stamp: count,
  preview: maybeText,
  payload: maybeText,
});
const readRange = script('dead-letters/range', {
  access: 'read',
  args: { index: 'text', payloadBytes: 'number', bounds: 'list' },
  reply: z.array(stored),
});
const find = script('dead-letters/find', {
  access: 'read',
  args: { id: 'text', withPayload: 'flag' },
  reply: stored.optional(),
});
const group = script('dead-letters/group', { access: 'read', reply: z.array(z.tuple([count, count, stored])) });

export const removeDeadLetter = script('dead-letters/remove', { args: { id: 'text' }, reply: flag });

async function range(store: Store, filter: DeadLetterFilter, ...span: (string | number)[]): Promise<Stamped[]> {
  const index = `${filter.agent ?? '*'}|${filter.reason ?? '*'}`;
  const bounds = [...span, 'WITHSCORES'];
  return (await readRange(store, { index, payloadBytes: LISTED_PAYLOAD_BYTES, bounds })).map(toDeadLetter);
}

export function newestDeadLetters(
  store: Store,
  filter: DeadLetterFilter,
  limit: number,
  before?: string | null,
  offset = 0,
): Promise<Stamped[]> {
  if (!before) return range(store, filter, offset, offset + limit - 1, 'REV');
  return range(store, filter, `(${before}`, '-inf', 'BYSCORE', 'REV', 'LIMIT', offset, limit);
}

export function oldestDeadLetters(
  store: Store,
  filter: DeadLetterFilter,
  limit: number,
  after: number,
  upTo: number,
): Promise<Stamped[]> {
  return range(store, filter, `(${after}`, upTo, 'BYSCORE', 'LIMIT', 0, limit);
}

export async function findDeadLetter(
  store: Store,
  id: string,
  { withPayload = false } = {},
): Promise<Stamped | undefined> {
  const found = await find(store, { id, withPayload });
  if (!found?.payload) return found && toDeadLetter(found);
  const payload = parsePayload(await readText(store, found.payload));
  return { ...toDeadLetter({ ...found, payload: undefined }), payload };
}

/** Largest first. */
export async function groupDeadLetters(store: Store): Promise<DeadLetterGroup[]> {
  const groups = (await group(store)).map(([count, first, last]) => {
    const { stamp: _stamp, ...sample } = toDeadLetter(last);
    const { agent, reason, failedAt: lastSeen } = sample;
    return { agent, reason, count, firstSeen: timeOfStamp(first), lastSeen, sample };
  });
  return groups.sort((a, b) => b.count - a.count || Date.parse(b.lastSeen) - Date.parse(a.lastSeen));
}

function toDeadLetter({ stamp, preview, payload, ...fields }: z.output<typeof stored>): Stamped {
  const letter: Stamped = { ...fields, failedAt: timeOfStamp(stamp), stamp };
  // Format 1 stored previews of goals that show unknown fields, so what is stored is never shown as it is.
  if (preview !== undefined) letter.preview = fields.kind === 'goal' ? previewOfGoal(preview) : preview;
  if (payload !== undefined && !isReference(payload)) letter.payload = parsePayload(payload);
  return letter;
}
