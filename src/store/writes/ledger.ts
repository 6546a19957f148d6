/** The ledger of `keyed` and `once` calls: an intent before each starts, and its outcome when it ends. */
import { z } from 'zod';
import { type Json, stringify } from '../../base/json.ts';
import type { Aliases, DoneWrite, Write, WriteState } from '../../loop/ports.ts';
import type { CallOutcome } from '../../run/journal.ts';
import { table, type Values } from '../lua/call.ts';
import { flag, jsonOf, maybeText, named, record } from '../lua/replies.ts';
import { script } from '../lua/script.ts';
import { readJson, unlessDeleted } from '../redis/large-texts.ts';
import type { Saved } from '../runs/commit.ts';
import { type Claim, FENCED, under } from '../runs/fence.ts';
import type { Store } from '../store.ts';

const CALL = { ...FENCED, callId: 'text', key: 'text' } as const;
const callOf = (claim: Claim, write: Write): Write & Values<typeof FENCED> => ({ ...write, ...under(claim) });
const aliases = table<Aliases | undefined>();
const done = z.object({
  kind: z.literal('done'),
  byThisCall: flag,
  input: jsonOf<Json>().optional(),
  outcome: maybeText,
});

const find = script('writes/find', { access: 'read', args: { ...CALL, aliases }, reply: named(done).optional() });
const forget = script('writes/forget', { args: CALL });
const begin = script('writes/begin', {
  args: { ...CALL, aliases, shared: 'flag', rerunMs: 'number', input: 'text', repeatsAt: 'text?' },
  reply: named(
    z.discriminatedUnion('kind', [
      done,
      z.object({ kind: z.literal('interrupted') }),
      z.object({ kind: z.literal('unknown'), key: z.string() }),
      z.object({ kind: z.literal('in_use'), runId: z.string(), forMs: z.number() }),
      z.object({ kind: z.literal('in_doubt'), key: z.string(), input: maybeText, at: z.string() }),
      z.object({ kind: z.literal('go'), key: z.string(), rerun: flag }),
    ]),
  ),
});
const end = script('writes/end', {
  args: { ...CALL, uid: 'text', happened: 'flag', late: 'flag', input: 'text', outcome: 'large' },
  reply: record({ cancelled: flag, earlier: maybeText }).optional(),
});

export async function beginWrite(store: Store, claim: Claim, write: Write, repeatsAt?: string): Promise<WriteState> {
  const input = stringify(write.input);
  const state = await begin(store, { ...callOf(claim, write), input, repeatsAt });
  if (state.kind === 'done') return { ...state, outcome: await readOutcome(store, state.outcome) };
  // With another input, a service would refuse the key, and that would read as "nothing happened".
  if (state.kind === 'in_doubt')
    return state.input === input ? beginWrite(store, claim, write, state.at) : { kind: 'unknown', key: state.key };
  if (state.kind !== 'go') return state;

  const { key, rerun } = state;
  if (await store.isConfirmed(claim.connection, { orOnDisk: write.rerunMs === 0 })) return { kind: 'go', key, rerun };
  // The call has not started, so the step can be handed back. An earlier attempt's doubt must stay.
  if (!rerun) await forgetWrite(store, claim, { ...write, key });
  return { kind: 'interrupted' };
}

export async function findWrite(store: Store, claim: Claim, write: Write): Promise<DoneWrite | undefined> {
  const state = await find(store, callOf(claim, write));
  return state && { ...state, outcome: await readOutcome(store, state.outcome) };
}

/** A `late` outcome wakes the run even under its own claim, whose step may have given up on it. */
export async function endWrite(
  store: Store,
  claim: Claim,
  write: Write,
  outcome: CallOutcome,
  late = false,
): Promise<Saved & { stands: CallOutcome }> {
  const texts = { input: stringify(write.input), outcome: stringify(outcome) };
  const ended = await end(store, { ...callOf(claim, write), ...texts, uid: claim.uid, happened: !outcome.error, late });
  return { cancelled: ended?.cancelled ?? false, stands: (await readOutcome(store, ended?.earlier)) ?? outcome };
}

export function forgetWrite(store: Store, claim: Claim, write: Write): Promise<void> {
  return forget(store, callOf(claim, write));
}

async function readOutcome(store: Store, stored: string | undefined): Promise<CallOutcome | undefined> {
  return stored ? readJson<CallOutcome>(store, stored).catch(unlessDeleted) : undefined;
}
