import type { Counts, Next } from '../loop/ports.ts';
import type { CallOutcome, Reply } from '../run/journal.ts';
import { stringify } from '../run/json.ts';
import type { Totals } from '../run/run.ts';
import type { Claim, Frozen } from './claim.ts';
import { script } from './script.ts';
import type { Store } from './store.ts';

/** What a step has changed in its run's record. */
export interface Progress {
  totals: Totals;
  counts: Counts;
  /** Only when it is new. */
  frozen?: Frozen;
}

/** The run has passed to another worker, so this one must stop. */
export class Fenced extends Error {
  override readonly name = 'Fenced';
}

const SAVE = script(
  'always',
  /* lua */ `
  local id, claim, runFields = ARGV[1], ARGV[2], tonumber(ARGV[3])
  if redis.call('HGET', P .. 'run:' .. id, 'owner') ~= claim then return 0 end
  if runFields > 0 then redis.call('HSET', P .. 'run:' .. id, unpack(ARGV, 4, 3 + runFields)) end
  for i = 4 + runFields, #ARGV, 2 do redis.call('HSET', P .. 'step:' .. id, ARGV[i], ARGV[i + 1]) end
  return 1`,
);

/** Opens the step: from here on, a crash does not ask the model again. */
export function saveReply(store: Store, claim: Claim, reply: Reply, progress: Progress): Promise<void> {
  return save(store, claim, [...progressFields(progress), 'open', 1], ['reply', stringify(reply)]);
}

export function saveOutcomes(store: Store, claim: Claim, outcomes: Map<string, CallOutcome>): Promise<void> {
  const fields = [...outcomes].flatMap(([callId, outcome]) => [`outcome:${callId}`, stringify(outcome)]);
  return save(store, claim, [], fields);
}

async function save(store: Store, claim: Claim, runFields: (string | number)[], stepFields: string[]): Promise<void> {
  const saved = await store.run(SAVE, claim.runId, claim.id, runFields.length, ...runFields, ...stepFields);
  if (!saved) throw new Fenced();
}

const COMMIT = script(
  'always',
  /* lua */ `
  local id, claim, signals, next = ARGV[1], ARGV[2], tonumber(ARGV[3]), cjson.decode(ARGV[4])
  local run = load(id)
  if not run or run.owner ~= claim then return 0 end

  local fields = 5 + next.fields
  if next.fields > 0 then redis.call('HSET', run.key, unpack(ARGV, 5, fields - 1)) end
  run.steps = next.steps or run.steps
  if #ARGV >= fields then
    append(run, unpack(ARGV, fields))
    if run.open then redis.call('DEL', P .. 'step:' .. id, P .. 'pending:' .. id) end
    run.open = nil
    redis.call('HDEL', run.key, 'owner', 'open', 'crashes')
  else
    redis.call('HDEL', run.key, 'owner')
  end

  if next.kind == 'end' then
    finish(run, next.status, next.reason, next.message)
  elseif next.kind == 'back' then
    if next.wasIdle then setStatus(run, 'queued') end
  elseif next.kind == 'continue' or (run.signals ~= signals and next.reason ~= 'retry') then
    -- What the step would wait for may have come while it ran.
    nameJob(run, CONTINUATION)
  else
    redis.call('DEL', P .. 'pending:' .. id)
    for field, call in pairs(next.pending) do redis.call('HSET', P .. 'pending:' .. id, field, call) end
    park(run, next.reason, next.message, next.forMs)
  end
  return 1`,
);

/**
 * Appends `entries`, gives up the claim and names the run's next job, which is then added. A resent commit
 * finds the claim gone and is told so; its job then comes back stale, which does no harm.
 */
export async function commitStep(
  store: Store,
  claim: Claim,
  next: Next,
  entries: Buffer[],
  progress?: Progress,
): Promise<void> {
  const fields = progress ? progressFields(progress) : [];
  if (entries.length > 0) fields.push('tip', claim.id);
  if (next.kind === 'end' && next.output !== undefined) fields.push('output', stringify(next.output));
  if (next.kind === 'end' && next.unresolved) fields.push('unresolved', next.unresolved);

  const control = stringify({ ...transition(next, claim), fields: fields.length, steps: progress?.totals.steps });
  if (!(await store.run(COMMIT, claim.runId, claim.id, claim.signals, control, ...fields, ...entries)))
    throw new Fenced();
}

function transition(next: Next, { wasIdle }: Claim): object {
  switch (next.kind) {
    case 'continue':
      return next;
    case 'end':
      return { kind: 'end', status: next.status, reason: next.reason, message: next.message };
    case 'wait': {
      const { kind, reason, message, forMs, pending = [] } = next;
      const calls = pending.map((call, order) => [`${call.reason}:${call.callId}`, stringify({ ...call, order })]);
      return { kind, reason, message, forMs, pending: Object.fromEntries(calls) };
    }
    default:
      return { kind: 'back', wasIdle };
  }
}

function progressFields({ totals, counts, frozen }: Progress): (string | number)[] {
  const fields = ['totals', JSON.stringify(totals), 'steps', totals.steps, 'counts', JSON.stringify(counts)];
  if (!frozen) return fields;
  const { model, ...rest } = frozen;
  return [...fields, 'frozen', JSON.stringify(rest), 'model', model];
}
