/** The ledger of `keyed` and `once` calls: an intent before each starts, and its outcome when it ends. */

import { stringify } from '../../base/json.ts';
import type { DoneWrite, Write, WriteState } from '../../loop/ports.ts';
import type { CallOutcome } from '../../run/journal.ts';
import { script } from '../lua/script.ts';
import { readJson, runWithTexts, unlessDeleted } from '../redis/large-texts.ts';
import type { Claim } from '../runs/claim.ts';
import { Fenced, type Saved } from '../runs/commit.ts';
import type { Store } from '../store.ts';

const BEGIN = script(
  'always',
  /* lua */ `
  local id, claim, call, key, shared, input, aliases, rerunMs = unpack(ARGV)
  local run = load(id)
  if not run or run.owner ~= claim then return { 'fenced' } end
  if not run.open then return { 'fenced' } end -- Redis has lost the reply that chose this write

  aliases = cjson.decode(aliases)
  local alias = aliases.sent and P .. 'write:' .. aliases.sent

  -- The key of an earlier write for which the model sent the same, if the ledger still has that write.
  local function earlierKey()
    local same = redis.call('HGET', alias, 'same')
    if same and redis.call('EXISTS', P .. 'write:' .. same) == 1 then return same end
    for _, own in ipairs(aliases.sameCalls[1] and redis.call('HKEYS', P .. 'writes:' .. id) or {}) do
      local madeBy = redis.call('HGET', P .. 'write:' .. own, 'call')
      for _, earlier in ipairs(aliases.sameCalls) do
        if earlier == madeBy then return own end
      end
    end
    -- Of another run's write in format 1, nothing tells what was sent, so it is taken for the same, as it was then.
    local maker = aliases.formerKey and redis.call('HGET', P .. 'write:' .. aliases.formerKey, 'uid')
    if maker and (maker ~= run.uid or aliases.formerKeyIsExact) then return aliases.formerKey end
  end
  key = alias and earlierKey() or key

  local entry = P .. 'write:' .. key
  local state, byRun, byUid, byCall, byClaim, began, firstInput, outcome, rerun =
    unpack(redis.call('HMGET', entry, 'state', 'run', 'uid', 'call', 'claim', 'at', 'input', 'outcome', 'rerun'))
  local byThisCall = byUid == run.uid and byCall == call
  if state == 'done' then return { 'done', byThisCall and 1 or 0, firstInput, outcome } end
  if not rerunMs then return { 'unknown', key } end
  if run.cancel and not (byThisCall and byClaim == claim) then return { 'interrupted' } end
  if byThisCall and byClaim == claim then return { 'go', key, rerun and 1 or 0 } end

  if state and byUid ~= run.uid then
    local other = byRun and load(byRun)
    if other and other.uid == byUid and not hasEnded(other)
      and redis.call('HGET', P .. 'step:' .. byRun, 'intent:' .. byCall) == key then
      return { 'in_use', byRun, now() - began }
    end
  end

  -- The write is new, or nobody else will find out how it ended, so it becomes this call's.
  redis.call('HSET', entry, 'run', id, 'uid', run.uid, 'call', call)
  redis.call('PERSIST', entry)
  redis.call('HSET', P .. 'writes:' .. id, key, shared)
  redis.call('HSET', P .. 'step:' .. id, 'intent:' .. call, key)
  if alias then
    redis.call('HSET', alias, 'same', key, 'uid', run.uid)
    redis.call('HSET', P .. 'writes:' .. id, aliases.sent, 0)
  end
  if not state then
    redis.call('HSET', entry, 'state', 'begun', 'claim', claim, 'at', now(), 'input', input)
    withdrawQuestion(run, call)
    return { 'go', key, 0 }
  end

  -- With another input, a service would refuse the key, and that would read as "nothing happened".
  if firstInput ~= input or now() - began >= tonumber(rerunMs) then return { 'unknown', key } end
  redis.call('HSET', entry, 'claim', claim, 'rerun', 1)
  withdrawQuestion(run, call)
  return { 'go', key, 1 }`,
);

type Answer =
  | ['fenced' | 'interrupted']
  | ['unknown', key: string]
  | ['go', key: string, rerun: number]
  | ['in_use', string, number]
  | ['done', number, string | null, string | null];

export async function beginWrite(store: Store, claim: Claim, write: Write): Promise<WriteState> {
  const state = await readState(
    store,
    await store.run<Answer>(BEGIN, ...identify(claim, write), JSON.stringify(write.aliases ?? {}), write.rerunMs),
  );
  if (state.kind !== 'go' || (await mayWrite(store, claim, write.rerunMs === 0))) return state;
  // The call has not started, so the step can be handed back. An earlier attempt's doubt must stay.
  if (!state.rerun) await forgetWrite(store, claim, { ...write, key: state.key });
  return { kind: 'interrupted' };
}

/** Whether the run, the reply and any intent would outlive a fail-over. A `once` call falls back on the disk. */
export async function mayWrite(store: Store, claim: Claim, once = false): Promise<boolean> {
  return (await store.durability?.mayWrite(claim.connection, { once })) ?? true;
}

/** Only looks: without its last argument, the script begins nothing. */
export async function findWrite(store: Store, claim: Claim, write: Write): Promise<DoneWrite | undefined> {
  const state = await readState(
    store,
    await store.run<Answer>(BEGIN, ...identify(claim, write), JSON.stringify(write.aliases ?? {})),
  );
  return state.kind === 'done' ? state : undefined;
}

async function readState(store: Store, answer: Answer): Promise<WriteState> {
  switch (answer[0]) {
    case 'fenced':
      throw new Fenced();
    case 'unknown':
      return { kind: 'unknown', key: answer[1] };
    case 'interrupted':
      return { kind: answer[0] };
    case 'go':
      return { kind: 'go', key: answer[1], rerun: answer[2] === 1 };
    case 'in_use':
      return { kind: 'in_use', runId: answer[1], forMs: answer[2] };
    case 'done': {
      const [kind, byThisCall, input, outcome] = answer;
      return {
        kind,
        byThisCall: byThisCall === 1,
        input: input && JSON.parse(input),
        outcome: outcome ? await readJson<CallOutcome>(store, outcome).catch(unlessDeleted) : undefined,
      };
    }
  }
}

// Not fenced: a worker that has lost its run may hold the only record of what happened.
const END = script(
  'always',
  /* lua */ `
  local id, claim, call, key, shared, input, uid, happened, outcome, late = unpack(ARGV)
  local entry = P .. 'write:' .. key
  local state, byRun, byUid, byCall, byClaim = unpack(redis.call('HMGET', entry, 'state', 'run', 'uid', 'call', 'claim'))
  if state == 'done' then return { 'done', redis.call('HGET', entry, 'outcome') } end
  if happened == '0' and byClaim ~= claim then return end

  local run = load(byRun or id)
  if not run or run.uid ~= (byUid or uid) then
    if state and happened == '1' then redis.call('HSET', entry, 'state', 'done') end
    return
  end

  keepText('run:' .. run.id, outcome)
  call = byCall or call
  if happened == '1' then
    redis.call('HSET', entry, 'state', 'done', 'run', run.id, 'uid', run.uid, 'call', call, 'at', now(), 'input', input, 'outcome', outcome)
  else
    redis.call('DEL', entry)
  end
  if closeIntent(run, call, outcome) and (late == '1' or run.owner ~= claim) then wake(run) end
  return run.owner == claim and run.cancel and { 'cancelled' }`,
);

/** A `late` outcome wakes the run even under its own claim, whose step may have given up on it. */
export async function endWrite(
  store: Store,
  claim: Claim,
  write: Write,
  outcome: CallOutcome,
  late = false,
): Promise<Saved & { stands: CallOutcome }> {
  const fields = [claim.uid, outcome.error ? 0 : 1, { text: stringify(outcome) }, late ? 1 : 0];
  const ended = await runWithTexts<[string, string?] | null>(store, END, ...identify(claim, write), ...fields);
  const [state, earlier] = ended ?? [];
  const stands = earlier ? await readJson<CallOutcome>(store, earlier).catch(unlessDeleted) : undefined;
  return { cancelled: state === 'cancelled', stands: stands ?? outcome };
}

const FORGET = script(
  'always',
  /* lua */ `
  local run = load(ARGV[1])
  if not run or run.owner ~= ARGV[2] then return 0 end
  forgetWrite(run, ARGV[3], ARGV[4])
  return 1`,
);

export async function forgetWrite(store: Store, claim: Claim, { callId, key }: Write): Promise<void> {
  if (!(await store.run(FORGET, claim.runId, claim.id, callId, key))) throw new Fenced();
}

function identify({ runId, id }: Claim, { callId, key, shared, input }: Write): (string | number)[] {
  return [runId, id, callId, key, shared ? 1 : 0, stringify(input)];
}
