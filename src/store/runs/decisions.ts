/** What people do to a run. Each script writes its fact and wakes the run, so that none is lost to a commit. */

import { fingerprint, type Json, stringify } from '../../base/json.ts';
import { userMessage } from '../../run/content.ts';
import type { Decision } from '../../run/run.ts';
import { script } from '../lua/script.ts';
import { runWithTexts } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';

const DECIDE = script(
  'always',
  /* lua */ `
  local id, operation, call, question, verdict, decision, outcome, given = unpack(ARGV)
  local run = load(id)
  if not run then return 'no_run' end
  if isResent(operation) then return 'decided' end
  if denyOverdue(run) then wake(run) end

  local field, verdicts = question .. ':' .. call, P .. 'verdicts:' .. id
  -- "It did not happen" runs the write again, so with no attempt it can only be an answer to the first.
  local meant = tonumber(given) or (verdict == 'not_happened' and 1)
  if redis.call('HEXISTS', P .. 'pending:' .. id, field) == 0 then
    local recorded, answered = unpack(redis.call('HMGET', verdicts, field, 'attempt:' .. call))
    if not recorded then return 'not_waiting' end
    if meant and answered and meant ~= tonumber(answered) then return 'other_attempt' end
    return recorded == verdict and 'decided' or 'conflict'
  end
  local attempt = attemptOf(id, call)
  if meant and meant ~= attempt then return 'other_attempt' end

  keepText('run:' .. id, outcome)
  remember(operation)
  decide(run, question, call, verdict, decision)
  if question == 'outcome_unknown' then
    redis.call('HSET', verdicts, 'attempt:' .. call, attempt)
    redis.call('HDEL', P .. 'step:' .. id, 'questioned:' .. call)
  end
  local key = question == 'outcome_unknown' and redis.call('HGET', P .. 'step:' .. id, 'intent:' .. call)
  if key and outcome ~= '' then
    redis.call('HSET', P .. 'write:' .. key, 'state', 'done', 'at', now(), 'outcome', outcome)
    closeIntent(run, call, outcome)
  elseif key then
    forgetWrite(run, call, key)
  end
  wake(run)
  return 'decided'`,
);

export type Decided = 'decided' | 'no_run' | 'not_waiting' | 'conflict' | 'other_attempt';

/** What a person says of a write whose outcome is unknown. */
export interface Finding {
  /** That of a write that `happened`. */
  result?: Json;
  attempt?: number;
}

export function decideCall(
  store: Store,
  id: string,
  callId: string,
  decision: Omit<Decision, 'at'>,
  { result = null, attempt }: Finding = {},
): Promise<Decided> {
  const { kind } = decision;
  const question = kind === 'approved' || kind === 'denied' ? 'approval' : 'outcome_unknown';
  // Two decisions are the same if this is: who made them, and why, does not matter.
  const verdict = kind === 'happened' ? `${kind} ${fingerprint(result)}` : kind;
  const outcome = kind === 'happened' ? stringify({ result }) : '';
  const fields = [callId, question, verdict, stringify(decision), { text: outcome }, attempt ?? ''];
  return runWithTexts(store, DECIDE, id, crypto.randomUUID(), ...fields);
}

const CANCEL = script(
  'always',
  /* lua */ `
  local id, operation, message = unpack(ARGV)
  local run = load(id)
  if not run or isResent(operation) then return end
  if hasEnded(run) then cancelChildren(run, 'Its parent was cancelled.')
  else
    remember(operation)
    redis.call('HDEL', run.key, 'resume')
    if not interrupt(run, message) then finish(run, 'cancelled', 'cancelled', message) end
  end
  return redis.call('EXISTS', P .. 'cancelling')`,
);

export async function cancelRun(store: Store, id: string, message: string): Promise<void> {
  if (await store.run(CANCEL, id, crypto.randomUUID(), message)) while (await endCancelled(store));
}

const END_CANCELLED = script(
  'always',
  /* lua */ `
  while endingsLeft > 0 do
    local id = redis.call('SPOP', P .. 'cancelling')
    if not id then return 0 end
    endingsLeft = endingsLeft - 1
    local run = load(id)
    if run and run.cancel and not interrupt(run, run.cancel) then finishCancelled(run) end
  end
  return 1`,
);

/** Ends some of the children that a large family's cancel has only marked, and says whether more may be left. */
export async function endCancelled(store: Store): Promise<boolean> {
  return (await store.run(END_CANCELLED)) === 1;
}

export async function isCancelled(store: Store, id: string): Promise<boolean> {
  return (await store.send((redis) => redis.hexists(store.key(`run:${id}`), 'cancel'))) === 1;
}

const SEND = script(
  'write',
  /* lua */ `
  local id, operation, message, messageId, hash = unpack(ARGV)
  local run = load(id)
  if not run or isResent(operation) then return end
  local earlier = messageId and redis.call('HGET', P .. 'verdicts:' .. id, 'message:' .. messageId)
  if earlier then return earlier ~= hash and 'conflict' end
  if run.parent and (hasEnded(run) or run.cancel) then return 'child' end
  if redis.call('HEXISTS', run.key, 'deleting') == 1 then return 'deleting' end
  needRoom()
  keepText('run:' .. id, message)
  remember(operation)
  if messageId then redis.call('HSET', P .. 'verdicts:' .. id, 'message:' .. messageId, hash) end
  redis.call('RPUSH', P .. 'inbox:' .. id, message)
  redis.call('HINCRBY', run.key, 'unread', 1)
  if hasEnded(run) then followUp(run)
  elseif run.cancel then redis.call('HSET', run.key, 'resume', 1) end`,
);

/** Gives why the message was refused, if it was. One whose id the run has had, with the same text, changes nothing. */
export async function sendMessage(
  store: Store,
  id: string,
  text: string,
  messageId?: string,
): Promise<'child' | 'deleting' | 'conflict' | null> {
  const identity = messageId === undefined ? [] : [messageId, fingerprint(text)];
  return runWithTexts(store, SEND, id, crypto.randomUUID(), { text: stringify(userMessage(text)) }, ...identity);
}
