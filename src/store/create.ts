import { randomBytes } from 'node:crypto';
import { script } from './script.ts';
import type { Store } from './store.ts';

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
  row?: Membership;
}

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
  local id, uid, agent, goal, context, fingerprint, limits, traceparent, backlog, backlogUid, live = unpack(ARGV)
  local key = P .. 'run:' .. id
  local found = redis.call('HMGET', key, 'uid', 'fingerprint')
  if found[1] == uid then return 'created' end
  if found[1] then return found[2] == fingerprint and 'exists' or 'conflict' end
  needRoom()

  if backlog then
    local current, state = unpack(redis.call('HMGET', P .. 'backlog:' .. backlog, 'uid', 'state'))
    if current ~= backlogUid or (state ~= 'running' and state ~= 'sampling') then return 'stopped' end
    if redis.call('HEXISTS', P .. 'purged:' .. backlog, string.match(id, '/(.*)')) == 1 then return 'exists' end
    redis.call('HINCRBY', P .. 'backlog:' .. backlog, 'fed', 1)
    redis.call('SADD', P .. 'open:' .. backlog, id)
    redis.call('HSET', key, 'backlog', backlog, 'live', live)
  end

  redis.call('HSET', key, 'fingerprint', fingerprint)
  if limits ~= '{}' then redis.call('HSET', key, 'limits', limits) end
  if traceparent ~= '' then redis.call('HSET', key, 'traceparent', traceparent) end
  create({ id = id, uid = uid, agent = agent, backlog = backlog }, goal, context, NEW_GOAL)
  return 'created'`,
);

/** Random, and fit to be part of a job's id. */
export function newUid(): string {
  return `r${randomBytes(11).toString('base64url')}`;
}

export function createRun(store: Store, run: NewRun): Promise<'created' | 'exists' | 'conflict' | 'stopped'> {
  return store.run(
    CREATE,
    run.id,
    newUid(),
    run.agent,
    run.goal,
    run.context,
    run.fingerprint,
    JSON.stringify(run.limits),
    run.traceparent ?? '',
    ...(run.row ? [run.row.name, run.row.uid, run.row.live ? 1 : 0] : []),
  );
}
