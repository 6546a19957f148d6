/**
 * Sub-agents. A child is a run like any other, with a `parent` and a `root`.
 *
 *   children:<id>  list  a run's children, oldest first
 *   working:<id>   set   those that have not ended
 *   needy:<id>     hash  those that need a person, or have one under them that does → why
 *   cancelling     set   children that are cancelled, and have yet to be ended
 */

import { stringify } from '../../base/json.ts';
import { LIMITS } from '../../base/limits.ts';
import type { ChildRequest, ChildState } from '../../loop/ports.ts';
import type { Cap } from '../limits/caps.ts';
import { toNano } from '../limits/caps.ts';
import { script } from '../lua/script.ts';
import { readJson } from '../redis/large-texts.ts';
import type { Store } from '../store.ts';
import type { Claim } from './claim.ts';
import { Fenced } from './commit.ts';
import { newUid } from './create.ts';

const START = script(
  'always',
  /* lua */ `
  local parentId, claim, id, uid, call, agent, goal, caps, scope, limit, namesakes = unpack(ARGV)
  local parent = load(parentId)
  if not parent or parent.owner ~= claim then return { 'fenced' } end
  if not parent.open then return { 'fenced' } end -- Redis has lost the reply that asked for this child
  if parent.cancel then return { 'interrupted' } end

  local step, child = P .. 'step:' .. parentId, load(id)
  if child and child.parent ~= parentId then return { 'refused', 'Another run has the id that this sub-agent would have.' } end
  if child and child.cancel and not interrupt(child, child.cancel) then finishCancelled(child) end
  local isThisCalls = redis.call('HEXISTS', step, 'child:' .. call) == 1
  if child and hasEnded(child) and (isThisCalls or child.status == 'completed') then
    return { 'ended', unpack(redis.call('HMGET', child.key, 'status', 'reason', 'message', 'output', 'unresolved')) }
  end

  local root, depth, context, traceparent, rootBacklog, rootUid =
    unpack(redis.call('HMGET', parent.key, 'root', 'depth', 'context', 'traceparent', 'rootBacklog', 'rootUid'))
  rootBacklog = rootBacklog or parent.backlog
  root, depth = root or parentId, (tonumber(depth) or 0) + 1
  if not child then
    if depth > ${LIMITS.childDepth} then return { 'refused', 'Sub-agents go only ${LIMITS.childDepth} deep. Do this yourself.' } end
    if redis.call('SCARD', P .. 'working:' .. parentId) >= ${LIMITS.childrenAtOnce} then
      return { 'refused', 'Only ${LIMITS.childrenAtOnce} sub-agents can work at once. Ask for this one again.' }
    end
    if (tonumber(redis.call('HGET', P .. 'run:' .. root, 'descendants')) or 0) >= ${LIMITS.descendants} then
      return { 'refused', 'This run has had its ${LIMITS.descendants} sub-agents. Do this yourself.' }
    end
  end

  redis.call('HSET', step, 'child:' .. call, id)
  if limit ~= '' then redis.call('HSET', P .. 'cap:' .. scope, 'limit', limit) end
  if child then
    -- The parent has been restarted, and this child did not succeed before.
    if hasEnded(child) then reopen(child) end
    return { 'working' }
  end

  child = { id = id, uid = uid, agent = agent, parent = parentId, bulk = parent.bulk or parent.backlog }
  redis.call('HSET', P .. 'run:' .. id, 'parent', parentId, 'root', root, 'depth', depth, 'caps', caps,
    'rootUid', rootUid or parent.uid)
  if child.bulk then redis.call('HSET', P .. 'run:' .. id, 'bulk', 1) end
  if rootBacklog then redis.call('HSET', P .. 'run:' .. id, 'rootBacklog', rootBacklog) end
  if traceparent then redis.call('HSET', P .. 'run:' .. id, 'traceparent', traceparent) end
  -- Keys must outlast a deploy, so a tree keeps the namesakes that it began with.
  local isFirst = redis.call('HINCRBY', P .. 'run:' .. root, 'descendants', 1) == 1
  if isFirst and namesakes ~= '{}' then redis.call('HSET', parent.key, 'namesakes', namesakes) end
  local inherited = redis.call('HGET', parent.key, 'namesakes')
  if inherited then redis.call('HSET', P .. 'run:' .. id, 'namesakes', inherited) end
  redis.call('HINCRBY', parent.key, 'children', 1)
  redis.call('RPUSH', P .. 'children:' .. parentId, id)
  redis.call('SADD', P .. 'working:' .. parentId, id)
  -- As a continuation: its parent has begun, and waits for it.
  create(child, goal, context, CONTINUATION)
  return { 'working' }`,
);

export const childrenScope = (uid: string): string => `children:${uid}`;

export interface Allowance {
  /** The caps that the parent is under, which its children are too. */
  caps: Cap[];
  /** What all its children together may spend. */
  own?: Cap & { limitUsd: number };
}

export async function startChild(
  store: Store,
  claim: Claim,
  request: ChildRequest,
  { caps, own }: Allowance,
): Promise<ChildState> {
  const { id, callId, agent, goal, namesakes } = request;
  const inherited = JSON.stringify(own ? [...caps, { ...own, limitUsd: undefined }] : caps);
  const fields = [
    id,
    newUid(),
    callId,
    agent,
    stringify(goal),
    inherited,
    own?.scope ?? '',
    own ? toNano(Math.max(own.limitUsd, 0)) : '',
    JSON.stringify(namesakes),
  ];
  const [kind, ...rest] = await store.run<[ChildState['kind'] | 'fenced', ...string[]]>(
    START,
    claim.runId,
    claim.id,
    ...fields,
  );
  if (kind === 'fenced') throw new Fenced();
  if (kind === 'refused') return { kind, message: rest[0] as string };
  if (kind !== 'ended') return { kind };
  const [status, reason, message, output, unresolved] = rest;
  return {
    kind,
    status,
    reason,
    message,
    output: output ? await readJson(store, output) : null,
    unresolved,
  } as ChildState;
}

export function readChildren(store: Store, id: string): Promise<string[]> {
  return store.send((redis) => redis.lrange(store.key(`children:${id}`), 0, -1));
}
