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
}

const CREATE = script(
  'write',
  /* lua */ `
  local id, uid, agent, goal, context, fingerprint, limits, traceparent = unpack(ARGV)
  local key = P .. 'run:' .. id
  local found = redis.call('HMGET', key, 'uid', 'fingerprint')
  if found[1] == uid then return 'created' end
  if found[1] then return found[2] == fingerprint and 'exists' or 'conflict' end

  local run = { id = id, key = key, uid = uid, agent = agent, order = stamp(), turn = 0, steps = 0 }
  redis.call('HSET', key, 'uid', uid, 'agent', agent, 'order', run.order, 'context', context, 'fingerprint', fingerprint)
  if limits ~= '{}' then redis.call('HSET', key, 'limits', limits) end
  if traceparent ~= '' then redis.call('HSET', key, 'traceparent', traceparent) end
  note(run, 'goal', ',"goal":' .. goal)
  setStatus(run, 'queued')
  nameJob(run, NEW_GOAL)
  return 'created'`,
);

export function createRun(store: Store, run: NewRun): Promise<'created' | 'exists' | 'conflict'> {
  const uid = `r${randomBytes(11).toString('base64url')}`;
  return store.run(
    CREATE,
    run.id,
    uid,
    run.agent,
    run.goal,
    run.context,
    run.fingerprint,
    JSON.stringify(run.limits),
    run.traceparent ?? '',
  );
}
