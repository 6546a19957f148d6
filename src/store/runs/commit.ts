import { stringify } from '../../base/json.ts';
import type { Counts, Next } from '../../loop/ports.ts';
import type { CallOutcome, Reply } from '../../run/journal.ts';
import { POLLED_WAITS, type Totals } from '../../run/run.ts';
import { script } from '../lua/script.ts';
import { type Given, runWithTexts } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';
import type { Claim, Frozen } from './claim.ts';

/** What a step has changed in its run's record. */
export interface Progress {
  totals: Totals;
  counts: Counts;
  /** Only when it is new. */
  frozen?: Frozen;
  lostCalls: number;
  /** When a follow-up can be delivered. */
  inbox?: 'now' | 'after_turn' | 'after_end';
  /** Only when it is new. */
  traceparent?: string;
  /** The answer that came back from a Message Batch has been used. */
  unbatched?: boolean;
}

/** The run has passed to another worker, or a fail-over has lost the step's reply, so this worker must stop. */
export class Fenced extends Error {
  override readonly name = 'Fenced';
}

export interface Saved {
  cancelled: boolean;
}

const SAVE = script(
  'always',
  /* lua */ `
  local id, claim, runFields = ARGV[1], ARGV[2], tonumber(ARGV[3])
  local owner, cancel, open = unpack(redis.call('HMGET', P .. 'run:' .. id, 'owner', 'cancel', 'open'))
  if owner ~= claim then return 'fenced' end
  if runFields == 0 and not open then return 'fenced' end -- Redis has lost the reply that these outcomes answer
  for i = 5 + runFields, #ARGV, 2 do keepText('step:' .. id, ARGV[i]) end
  if runFields > 0 then redis.call('HSET', P .. 'run:' .. id, unpack(ARGV, 4, 3 + runFields)) end
  for i = 4 + runFields, #ARGV, 2 do redis.call('HSET', P .. 'step:' .. id, ARGV[i], ARGV[i + 1]) end
  return cancel and 'cancelled' or 'saved'`,
  { gathered: true },
);

/** Opens the step: from here on, a crash does not ask the model again. */
export function saveReply(store: Store, claim: Claim, reply: Reply, progress: Progress): Promise<Saved> {
  return save(store, claim, [...progressFields(progress), 'open', 1], ['reply', { text: stringify(reply) }]);
}

export function saveOutcomes(store: Store, claim: Claim, outcomes: Map<string, CallOutcome>): Promise<Saved> {
  const fields = [...outcomes].flatMap(([callId, outcome]) => [`outcome:${callId}`, { text: stringify(outcome) }]);
  return save(store, claim, [], fields);
}

async function save(store: Store, claim: Claim, runFields: Given[], stepFields: Given[]): Promise<Saved> {
  const saved = await runWithTexts(store, SAVE, claim.runId, claim.id, runFields.length, ...runFields, ...stepFields);
  if (saved === 'fenced') throw new Fenced();
  return { cancelled: saved === 'cancelled' };
}

const COMMIT = script(
  'always',
  /* lua */ `
  local id, claim, signals, next, output = ARGV[1], ARGV[2], tonumber(ARGV[3]), cjson.decode(ARGV[4]), ARGV[5]
  local run = load(id)
  if not run or run.owner ~= claim then return 'fenced' end

  local fields = 6 + next.fields
  -- The worker counts a step that it neither appends nor finds open, so Redis has lost the reply that it saved.
  if #ARGV < fields and (next.steps or 0) > run.steps then return 'fenced' end
  keepText('run:' .. id, output)
  for i = fields, #ARGV do keepText('run:' .. id, ARGV[i]) end
  if output ~= '' then redis.call('HSET', run.key, 'output', output) end
  if next.fields > 0 then redis.call('HSET', run.key, unpack(ARGV, 6, fields - 1)) end
  run.steps = next.steps or run.steps
  loseReservation(run)
  local polls = #ARGV < fields and next.polls
  if run.polling and not polls then
    run.polling = nil
    redis.call('HDEL', run.key, 'polling')
    note(run, 'status', ',"status":"running"')
  end
  if #ARGV >= fields then
    append(run, unpack(ARGV, fields))
    if run.open then
      redis.call('DEL', P .. 'step:' .. id, P .. 'pending:' .. id)
      dropTexts('step:' .. id)
    end
    run.open = nil
    redis.call('HDEL', run.key, 'owner', 'open', 'crashes')
  else
    redis.call('HDEL', run.key, 'owner')
  end

  if run.cancel then
    finishCancelled(run)
    return 'cancelled'
  elseif next.kind == 'end' then
    local unread = redis.call('HGET', run.key, 'unread')
    finish(run, next.status, next.reason, next.message, next.detail)
    -- A follow-up raced the end. If this run could not reach it, it would only fail again.
    if unread and next.reason ~= 'internal_error' then followUp(run) end
  elseif next.kind == 'back' then
    if next.wasIdle then setStatus(run, 'queued') end
    checkJobAt(run, now())
  elseif next.kind == 'continue' or (run.signals ~= signals and next.reason ~= 'retry' and next.reason ~= 'sleep') then
    -- What the step would wait for may have come while it ran.
    nameJob(run, CONTINUATION)
  else
    redis.call('DEL', P .. 'pending:' .. id)
    local step = P .. 'step:' .. id
    for _, call in ipairs(next.pending) do
      redis.call('HSET', P .. 'pending:' .. id, next.reason .. ':' .. call.id, call.json)
      if next.detail then redis.call('HSET', step, 'doubt:' .. call.id, next.detail) end
      if next.reason == 'outcome_unknown' then redis.call('HSET', step, 'questioned:' .. call.id, 1) end
      if next.reason == 'approval' then
        -- The first time counts: a run can be woken, and parked again, while a call waits.
        redis.call('HSETNX', step, 'asked:' .. call.id, call.json)
        redis.call('HSETNX', step, 'deadline:' .. call.id, call.timeoutMs and now() + call.timeoutMs or 'never')
        local deadline = tonumber(redis.call('HGET', step, 'deadline:' .. call.id))
        if deadline then next.forMs = math.min(next.forMs or math.huge, deadline - now()) end
      end
    end
    park(run, next.reason, next.message, next.forMs)
  end
  if polls and run.status ~= 'running' and not string.find(run.polling or '', '|' .. run.reason, 1, true) then
    redis.call('HSET', run.key, 'polling', (run.polling or '') .. '|' .. run.reason)
  end
  return 'committed'`,
  { gathered: true },
);

/**
 * Appends `entries`, gives up the claim and adds the run's next job. A resent commit
 * finds the claim gone and is told so; its job then comes back stale, which does no harm. Gives what became of
 * the run, since a cancel overrules `next`.
 */
export async function commitStep(
  store: Store,
  claim: Claim,
  wanted: Next,
  entries: Buffer[],
  progress?: Progress,
): Promise<Next> {
  // A wait for a child, a cap or a batch rests on an earlier script. If a fail-over lost that, nothing would end it.
  const durability = wanted.kind === 'wait' && entries.length === 0 ? store.durability : undefined;
  const isSafe = !durability || (await durability.mayWrite(claim.connection, { once: false }));
  const next: Next = isSafe ? wanted : { kind: 'interrupted' };

  const fields = progress ? progressFields(progress) : [];
  if (entries.length > 0) fields.push('tip', claim.id);
  if (next.kind === 'end' && next.unresolved) fields.push('unresolved', next.unresolved);

  const control = stringify({ fields: fields.length, steps: progress?.totals.steps, ...transition(next, claim) });
  const output = next.kind === 'end' && next.output !== undefined ? stringify(next.output) : '';
  const given = [control, { text: output }, ...fields, ...entries.map((text) => ({ text }))];
  const outcome = await runWithTexts(store, COMMIT, claim.runId, claim.id, claim.signals, ...given);
  if (outcome === 'fenced') throw new Fenced();
  return outcome === 'cancelled' ? { kind: 'end', status: 'cancelled', reason: 'cancelled' } : next;
}

function transition(next: Next, { wasIdle }: Claim): object {
  switch (next.kind) {
    case 'continue':
      return { kind: 'continue' };
    case 'end':
      return { kind: 'end', status: next.status, reason: next.reason, message: next.message, detail: next.detail };
    case 'wait': {
      const pending = next.pending?.map(({ timeoutMs, ...call }, order) => ({
        id: call.callId,
        json: stringify({ ...call, order }),
        timeoutMs,
      }));
      return { ...next, pending: pending ?? [], polls: (POLLED_WAITS as readonly string[]).includes(next.reason) };
    }
    default:
      return { kind: 'back', wasIdle, polls: wasIdle };
  }
}

function progressFields({
  totals,
  counts,
  frozen,
  lostCalls,
  inbox,
  traceparent,
  unbatched,
}: Progress): (string | number)[] {
  const fields = [
    'totals',
    JSON.stringify(totals),
    'steps',
    totals.steps,
    'counts',
    JSON.stringify(counts),
    'lost',
    lostCalls,
  ];
  if (inbox) fields.push('inbox', inbox);
  if (traceparent) fields.push('traceparent', traceparent);
  if (unbatched) fields.push('request', '', 'answer', '');
  if (!frozen) return fields;
  const { model, ...rest } = frozen;
  return [...fields, 'frozen', JSON.stringify(rest), 'model', model];
}
