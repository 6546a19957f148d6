import type { Effort } from '../agent/agent.ts';
import type { Counts } from '../loop/ports.ts';
import type { Marks, OpenStep } from '../run/journal.ts';
import type { JsonObject } from '../run/json.ts';
import { NO_TOTALS, type Totals } from '../run/run.ts';
import { pairs, script } from './script.ts';
import type { Store } from './store.ts';

/** The right to act on a run. Every write is fenced on `id`, which is never issued twice. */
export interface Claim {
  id: string;
  runId: string;
  uid: string;
  /** How many wake-ups the run had had. */
  signals: number;
  /** The run had not begun, or was waiting, so handing it back leaves it `queued`. */
  wasIdle: boolean;
}

export interface Frozen {
  version: string;
  model: string;
  effort?: Effort;
}

export interface Claimed {
  kind: 'claimed';
  claim: Claim;
  /** Workers that have died on this step. */
  crashes: number;
  /** Of those, the ones that may have been asking the model, and whose cost has not been counted. */
  lostCalls: number;
  /** The goal's own, and the one that a redrive gave. */
  limits: { maxUsd?: number; timeoutMs?: number; redrivenUsd?: number };
  context: JsonObject;
  totals: Totals;
  counts: Counts;
  frozen?: Frozen;
  /** `tip` is the claim that last appended a step. */
  journal: { length: number; tip: string };
  open?: OpenStep;
  traceparent?: string;
}

export type ClaimResult =
  | Claimed
  /** The run names another job, or none. */
  | { kind: 'stale' }
  /** Another worker has this job now. */
  | { kind: 'lost' }
  /** The agent is paused, or its model is held. */
  | { kind: 'held'; forMs: number }
  | { kind: 'early'; forMs: number };

export interface ClaimRequest {
  claimId: string;
  runId: string;
  jobId: string;
  lockKey: string;
  token: string;
  /** The agent's model, for a run that has not frozen one. */
  model: string;
}

const CLAIM = script(
  'always',
  /* lua */ `
  local MOST_CRASHES, PAUSE_POLL_MS = 5, 500
  local id, claim, job, lockKey, token, model = unpack(ARGV)
  local run = load(id)
  if not run then return { 'stale' } end
  if run.job ~= job then
    requestJob(run)
    return { 'stale' }
  end
  if redis.call('GET', lockKey) ~= token then return { 'lost' } end
  if run.due > 0 and run.due > now() then return { 'early', run.due - now() } end

  if run.owner and run.owner ~= claim then
    run.crashes = redis.call('HINCRBY', run.key, 'crashes', 1)
    redis.call('HDEL', run.key, 'owner')
    if not run.open then redis.call('HINCRBY', run.key, 'lost', 1) end
    if run.cancel then
      finishCancelled(run)
      return { 'stale' }
    end
    if run.crashes >= MOST_CRASHES then
      finish(run, 'failed', 'crash_loop', MOST_CRASHES .. ' workers in a row died on this step. Look for a tool ' ..
        'that exits, blocks the event loop, throws outside its promise or runs out of memory.')
      return { 'stale' }
    end
  end

  local v = redis.call('HMGET', run.key, 'context', 'totals', 'counts', 'frozen', 'model', 'tip', 'restart',
    'unread', 'inbox', 'limits', 'redrivenUsd', 'lost', 'traceparent')
  if run.open then denyOverdue(run) end
  if isPaused(run.agent) then return { 'held', PAUSE_POLL_MS } end
  local heldUntil = tonumber(redis.call('HGET', P .. 'holds', not v[7] and v[5] or model))
  if heldUntil and heldUntil > now() then return { 'held', heldUntil - now() } end

  -- A restart waits for the open step to be closed, so that the record keeps its calls.
  if v[7] and not run.open then
    note(run, 'restart')
    redis.call('HDEL', run.key, 'restart', 'frozen', 'model', 'inbox')
    v[4], v[5], v[9] = false, false, false
  end

  -- A follow-up goes after any results, and never into the middle of a turn.
  if v[8] and not run.open and (not v[9] or v[9] == 'now') then
    for _, message in ipairs(redis.call('LRANGE', P .. 'inbox:' .. id, 0, -1)) do
      append(run, message)
      note(run, 'message')
    end
    redis.call('DEL', P .. 'inbox:' .. id)
    redis.call('HDEL', run.key, 'unread')
  end

  local wasIdle = run.status ~= 'running' and 1 or 0
  setStatus(run, 'running')
  redis.call('HSET', run.key, 'owner', claim)
  return { 'claimed', run.uid, run.signals, wasIdle, run.crashes, v[1], v[2], v[3], v[4], v[5],
    redis.call('LLEN', P .. 'journal:' .. id), v[6], run.open and redis.call('HGETALL', P .. 'step:' .. id) or false,
    v[10], v[11], v[12], v[13] }`,
);

type Text = string | null;
type Answer =
  | ['stale' | 'lost']
  | ['held' | 'early', number]
  | [
      'claimed',
      string,
      number,
      number,
      number,
      string,
      Text,
      Text,
      Text,
      Text,
      number,
      Text,
      string[] | null,
      Text,
      Text,
      Text,
      Text,
    ];

export async function claimStep(store: Store, request: ClaimRequest): Promise<ClaimResult> {
  const { claimId, runId, jobId, lockKey, token } = request;
  const answer = await store.run<Answer>(CLAIM, runId, claimId, jobId, lockKey, token, request.model);
  if (answer[0] === 'held' || answer[0] === 'early') return { kind: answer[0], forMs: answer[1] };
  if (answer[0] !== 'claimed') return { kind: answer[0] };

  const [kind, uid, signals, wasIdle, crashes, context, totals, counts, frozen, model, length, tip, open, ...rest] =
    answer;
  const [limits, redrivenUsd, lostCalls, traceparent] = rest;
  return {
    kind,
    claim: { id: claimId, runId, uid, signals, wasIdle: wasIdle === 1 },
    crashes,
    lostCalls: Number(lostCalls),
    limits: { ...(limits && JSON.parse(limits)), redrivenUsd: redrivenUsd ? Number(redrivenUsd) : undefined },
    context: JSON.parse(context),
    totals: totals ? JSON.parse(totals) : { ...NO_TOTALS },
    counts: counts ? JSON.parse(counts) : {},
    frozen: frozen ? { ...JSON.parse(frozen), model } : undefined,
    journal: { length, tip: tip ?? '' },
    open: open ? parseOpenStep(open) : undefined,
    traceparent: traceparent ?? undefined,
  };
}

export function parseOpenStep(flat: string[]): OpenStep | undefined {
  const fields = new Map(pairs(flat));
  const reply = fields.get('reply');
  if (!reply) return undefined;
  const under = (prefix: string): [string, string][] =>
    [...fields].filter(([name]) => name.startsWith(prefix)).map(([name, value]) => [name.slice(prefix.length), value]);
  const marks = new Map<string, Marks>();
  const mark = (callId: string, more: Marks): unknown => marks.set(callId, { ...marks.get(callId), ...more });
  for (const [callId, pending] of under('asked:')) mark(callId, { asked: JSON.parse(pending).input });
  for (const [callId, decisions] of under('decisions:')) mark(callId, { decisions: JSON.parse(`[${decisions}]`) });
  for (const [callId, doubt] of under('doubt:')) mark(callId, { doubt });
  return {
    marks,
    reply: JSON.parse(reply),
    outcomes: new Map(under('outcome:').map(([callId, outcome]) => [callId, JSON.parse(outcome)])),
    intents: new Map(under('intent:')),
    abandoned: fields.has('abandoned'),
  };
}
