import { randomBytes } from 'node:crypto';
import { script } from '../lua/script.ts';
import { PIECE_BYTES } from '../machine/texts.ts';
import { runWithTexts } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';
import { EARLY, type Predecessor, Turns } from './turns.ts';

export interface NewRun {
  id: string;
  agent: string;
  /** JSON. */
  goal: string;
  /** JSON. */
  context: string;
  /** Two goals with one id are the same goal if this is the same. */
  fingerprint: string;
  limits: { maxUsd?: number; timeoutMs?: number };
  traceparent?: string;
  group?: string;
  start?: Start;
  row?: Membership;
}

/** When a run is to queue. A delay is counted on Redis's clock. */
export type Start = { afterMs: number } | { atMs: number };

/** The backlog of which a run is a row. */
export interface Membership {
  name: string;
  uid: string;
  /** It makes live calls whatever the backlog's mode. */
  live: boolean;
}

const CREATE = script(
  'write',
  /* lua */ `
  local id, uid, agent, goal, context, fingerprint, limits, traceparent, group, start, after, afterUid, backlog, backlogUid, live = unpack(ARGV)
  local key = P .. 'run:' .. id
  local found = redis.call('HMGET', key, 'uid', 'fingerprint')
  if found[1] == uid then return 'created' end
  if found[1] then return found[2] == fingerprint and 'exists' or 'conflict' end
  if after ~= '' and redis.call('HGET', P .. 'run:' .. after, 'uid') ~= afterUid then return '${EARLY}' end
  needRoom()

  if backlog then
    local current, state = unpack(redis.call('HMGET', P .. 'backlog:' .. backlog, 'uid', 'state'))
    if current ~= backlogUid or (state ~= 'running' and state ~= 'sampling') then return 'stopped' end
    if redis.call('HEXISTS', P .. 'purged:' .. backlog, string.match(id, '/(.*)')) == 1 then return 'exists' end
  end
  if keepText('run:' .. id, goal) then
    append({ id = id }, goal)
    goal = ''
  end

  if backlog then
    redis.call('HINCRBY', P .. 'backlog:' .. backlog, 'fed', 1)
    redis.call('SADD', P .. 'open:' .. backlog, id)
    -- If a fail-over loses this run, the row is fed again, and its writes must have the same keys.
    redis.call('HSET', key, 'backlog', backlog, 'live', live, 'rootUid', id)
  end

  redis.call('HSET', key, 'fingerprint', fingerprint)
  if limits ~= '{}' then redis.call('HSET', key, 'limits', limits) end
  if traceparent ~= '' then redis.call('HSET', key, 'traceparent', traceparent) end
  if group ~= '' then redis.call('HSET', key, 'group', group) end
  local delay = start ~= '' and cjson.decode(start)
  if delay then delay.due = delay.atMs or now() + delay.afterMs end
  local run = { id = id, uid = uid, agent = agent, backlog = backlog, group = group ~= '' and group }
  create(run, goal, context, NEW_GOAL, delay and delay.due > now() and delay)
  return 'created'`,
  { gathered: true },
);

/** Random, and fit to be part of a job's id. */
export function newUid(): string {
  return `r${randomBytes(11).toString('base64url')}`;
}

type Created = 'created' | 'exists' | 'conflict' | 'stopped';

const turnsOf = new WeakMap<Store, Turns>();

/** The runs of a group are made in the order of the calls to this, whether or not each is awaited. */
export function createRun(store: Store, run: NewRun): Promise<Created> {
  const uid = newUid();
  if (run.group === undefined) return send(store, run, uid);
  const turns = turnsOf.get(store) ?? new Turns();
  turnsOf.set(store, turns);
  return turns.take<Created>(`${run.agent}|${run.group}`, { id: run.id, uid }, async (after) =>
    // A large goal waits for its turn here, so that it is not uploaded twice.
    after && run.goal.length > PIECE_BYTES ? EARLY : send(store, run, uid, after),
  );
}

function send<Outcome = Created>(store: Store, run: NewRun, uid: string, after?: Predecessor): Promise<Outcome> {
  // The script could not put a note round a reference.
  const text = run.goal.length > PIECE_BYTES ? `{"type":"goal","at":${Date.now()},"goal":${run.goal}}` : run.goal;
  return runWithTexts(
    store,
    CREATE,
    run.id,
    uid,
    run.agent,
    { text },
    run.context,
    run.fingerprint,
    JSON.stringify(run.limits),
    run.traceparent ?? '',
    run.group ?? '',
    run.start ? JSON.stringify({ ...run.start, message: describe(run.start) }) : '',
    after?.id ?? '',
    after?.uid ?? '',
    ...(run.row ? [run.row.name, run.row.uid, run.row.live ? 1 : 0] : []),
  );
}

function describe(start: Start): string {
  return `It starts at ${new Date('atMs' in start ? start.atMs : Date.now() + start.afterMs).toISOString()}.`;
}
