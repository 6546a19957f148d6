import type { Effort } from '../../agent/agent.ts';
import type { JsonObject } from '../../base/json.ts';
import type { Answer } from '../../loop/model.ts';
import type { Counts } from '../../loop/ports.ts';
import type { Marks, OpenStep } from '../../run/journal.ts';
import { NO_TOTALS, type Totals } from '../../run/run.ts';
import type { Cap } from '../limits/caps.ts';
import { pairs, script } from '../lua/script.ts';
import { RedisFull } from '../redis/faults.ts';
import { readText } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';

/** The right to act on a run. Every write is fenced on `id`, which is never issued twice. */
export interface Claim {
  id: string;
  runId: string;
  uid: string;
  /** How many wake-ups the run had had. */
  signals: number;
  /** The run had not begun, or was waiting, so handing it back leaves it `queued`. */
  wasIdle: boolean;
  /** The store's connection when the run was claimed. A later one may lead to a server that lacks the run. */
  connection: number;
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
  rootUid: string;
  namesakes: Record<string, string>;
  /** The caps that a sub-agent's run is under because its parent is. */
  caps: Cap[];
  hasChildren: boolean;
  backlog?: { name: string; inBatch: boolean; model?: string; effort?: Effort };
  /** Its call is in a Message Batch, or has come back from one. Unset once the answer has been used. */
  batched?: { maxTokens: number; answer?: Answer };
}

export type ClaimResult =
  | Claimed
  /** The run names another job, or none. */
  | { kind: 'stale' }
  /** Another worker has this job now. */
  | { kind: 'lost' }
  /** Redis has no room. */
  | { kind: 'full' }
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
  /** The backlogs whose rows this worker takes. */
  backlogs: 'all' | readonly string[];
  /** Set while this worker has a suspect: another is put off by this long. */
  suspectDelayMs?: number;
}

/** From this many, a step may be what kills its workers. */
export const SUSPECT_AFTER_CRASHES = 2;

/** A step that waits for a hold looks again this often, since a person may have lifted it. */
export const HOLD_POLL_MS = 3000;

// biome-ignore format: a list of short names
const FIELDS = [
  'context', 'totals', 'counts', 'frozen', 'model', 'tip', 'limits', 'redrivenUsd', 'lost', 'traceparent', 'backlog',
  'request', 'asked', 'answer', 'rootUid', 'caps', 'children', 'namesakes',
] as const;
type Field = (typeof FIELDS)[number];

// No step begins on a full Redis, which it would fill further.
const CLAIM = script(
  'write',
  /* lua */ `
  local MOST_CRASHES, PAUSE_POLL_MS, LEFT_FOR_OTHERS_MS = 7, 500, 2000
  local id, claim, job, lockKey, token, agentsModel, backlogs, suspectDelayMs = unpack(ARGV)
  local run = load(id)
  if not run then return { 'stale' } end
  if run.job ~= job then
    requestJob(run)
    return { 'stale' }
  end
  if redis.call('GET', lockKey) ~= token then return { 'lost' } end
  local function putOff(forMs)
    checkJobAt(run, now() + forMs)
    return { 'early', forMs }
  end
  if run.due > 0 and run.due > now() then return putOff(run.due - now()) end
  if not mayBegin(run) then return { 'stale' } end

  local frozenModel, restart, unread, inbox, request, live =
    unpack(redis.call('HMGET', run.key, 'model', 'restart', 'unread', 'inbox', 'request', 'live'))
  local inBatch = request and request ~= ''

  if run.owner and run.owner ~= claim then
    run.crashes = redis.call('HINCRBY', run.key, 'crashes', 1)
    redis.call('HDEL', run.key, 'owner')
    loseReservation(run)
    if not run.open and not inBatch then redis.call('HINCRBY', run.key, 'lost', 1) end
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

  if run.cancel and not run.owner then
    finishCancelled(run)
    return { 'stale' }
  end

  -- Not even claimed: a worker that died while it held the claim would count against the run.
  if suspectDelayMs ~= '' and run.crashes >= ${SUSPECT_AFTER_CRASHES} then return putOff(tonumber(suspectDelayMs)) end

  local under = run.backlog or (run.parent and redis.call('HGET', run.key, 'rootBacklog'))
  local state = under and redis.call('HGET', P .. 'backlog:' .. under, 'state')
  if state == 'cancelled' then
    finish(run, 'cancelled', 'cancelled', 'Its backlog was cancelled.')
    return { 'stale' }
  elseif state == 'paused' then
    redis.call('SADD', P .. 'parked:backlog:' .. under, id)
    park(run, 'paused', 'Its backlog is paused.')
    return { 'stale' }
  end

  local model, backlog, batchMode = agentsModel, false, false
  if run.backlog then
    if backlogs ~= '*' and not string.find(backlogs, ' ' .. run.backlog .. ' ', 1, true) then return putOff(LEFT_FOR_OTHERS_MS) end
    local mode, choice = unpack(redis.call('HMGET', P .. 'backlog:' .. run.backlog, 'mode', 'choice'))
    batchMode = mode == 'batch' and live ~= '1'
    model, backlog = cjson.decode(choice).model or model, { choice, batchMode and 1 or 0 }
  end
  model = not restart and frozenModel or model

  if run.open then denyOverdue(run) end
  if isPaused(run.agent) then return { 'held', PAUSE_POLL_MS } end
  local heldUntil = not batchMode and tonumber(redis.call('HGET', P .. 'holds', model))
  -- The agent's whole queue is closed only for the agent's own model.
  if heldUntil and heldUntil > now() then
    if model == agentsModel then return { 'held', heldUntil - now() } end
    return putOff(math.min(heldUntil - now(), ${HOLD_POLL_MS}))
  end

  -- A restart waits for the open step to be closed, so that the record keeps its calls.
  if restart and not run.open then
    note(run, 'restart')
    redis.call('HDEL', run.key, 'restart', 'frozen', 'model', 'inbox')
    inbox = false
  end

  -- A follow-up goes after any results, and never into the middle of a turn.
  if unread and not run.open and not inBatch and (not inbox or inbox == 'now') then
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
  return { 'claimed', run.uid, run.signals, wasIdle, run.crashes, redis.call('LLEN', P .. 'journal:' .. id),
    redis.call('HMGET', run.key, '${FIELDS.join("', '")}'),
    run.open and redis.call('HGETALL', P .. 'step:' .. id) or false, backlog }`,
  { gathered: true },
);

type Result =
  | ['stale' | 'lost' | 'full']
  | ['held' | 'early', forMs: number]
  | [
      'claimed',
      uid: string,
      signals: number,
      wasIdle: number,
      crashes: number,
      length: number,
      fields: (string | null)[],
      open: string[] | null,
      backlog: [choice: string, inBatch: number] | null,
    ];

export async function claimStep(store: Store, request: ClaimRequest): Promise<ClaimResult> {
  const { claimId, runId, jobId, lockKey, token, model, backlogs } = request;
  const taken = backlogs === 'all' ? '*' : ` ${backlogs.join(' ')} `;
  const result = await store
    .run<Result>(CLAIM, runId, claimId, jobId, lockKey, token, model, taken, request.suspectDelayMs ?? '')
    .catch(fullOrThrow);
  if (result[0] === 'held' || result[0] === 'early') return { kind: result[0], forMs: result[1] };
  if (result[0] !== 'claimed') return { kind: result[0] };

  const [kind, uid, signals, wasIdle, crashes, length, fields, open, backlog] = result;
  const text = (name: Field): string | undefined => fields[FIELDS.indexOf(name)] || undefined;
  const json = <Value>(name: Field): Value | undefined => text(name) && JSON.parse(text(name) as string);
  return {
    kind,
    claim: { id: claimId, runId, uid, signals, wasIdle: wasIdle === 1, connection: store.connection },
    crashes,
    lostCalls: json('lost') ?? 0,
    limits: { ...json<Claimed['limits']>('limits'), redrivenUsd: json('redrivenUsd') },
    context: json('context') ?? {},
    totals: json('totals') ?? { ...NO_TOTALS },
    counts: json('counts') ?? {},
    frozen: text('frozen') ? { ...(json('frozen') as Frozen), model: text('model') as string } : undefined,
    journal: { length, tip: text('tip') ?? '' },
    open: open ? await resolveOpenStep(store, open) : undefined,
    traceparent: text('traceparent'),
    rootUid: text('rootUid') ?? uid,
    namesakes: json('namesakes') ?? {},
    caps: json('caps') ?? [],
    hasChildren: text('children') !== undefined,
    backlog: backlog ? { name: text('backlog'), inBatch: backlog[1] === 1, ...JSON.parse(backlog[0]) } : undefined,
    batched: text('request') ? { maxTokens: json('asked') as number, answer: json('answer') } : undefined,
  };
}

function fullOrThrow(error: unknown): Result {
  if (error instanceof RedisFull) return ['full'];
  throw error;
}

/** From the names and values of `step:<id>`. */
export async function resolveOpenStep(store: Store, flat: string[]): Promise<OpenStep | undefined> {
  const fields = new Map(pairs(flat));
  if (!fields.has('reply')) return undefined;
  for (const [name, value] of fields) {
    if (name === 'reply' || name.startsWith('outcome:')) fields.set(name, await readText(store, value));
  }
  const under = (prefix: string): [string, string][] =>
    [...fields].filter(([name]) => name.startsWith(prefix)).map(([name, value]) => [name.slice(prefix.length), value]);
  const marks = new Map<string, Marks>();
  const mark = (callId: string, more: Marks): unknown => marks.set(callId, { ...marks.get(callId), ...more });
  for (const [callId, pending] of under('asked:')) mark(callId, { asked: JSON.parse(pending).input });
  for (const [callId, decisions] of under('decisions:')) mark(callId, { decisions: JSON.parse(`[${decisions}]`) });
  for (const [callId, child] of under('child:')) mark(callId, { child });
  for (const [callId, doubt] of under('doubt:')) mark(callId, { doubt });
  return {
    marks,
    reply: JSON.parse(fields.get('reply') as string),
    outcomes: new Map(under('outcome:').map(([callId, outcome]) => [callId, JSON.parse(outcome)])),
    intents: new Map(under('intent:')),
    abandoned: fields.has('abandoned'),
  };
}
