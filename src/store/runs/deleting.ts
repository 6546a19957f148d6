/** Deletes what has been kept for long enough. Each call does a bounded amount of work, however large the fleet. */

import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';
import { DROP_LETTER } from './rejected-goals.ts';

/**
 * Lua: `delete(run, beforeEach)`, for a run that has ended. Retention, a purge and a backlog's removal all come here.
 * It gives false once the script has done its share, which may be part of a family; the next script goes on from there.
 */
export const DELETE_RUN = /* lua */ `${DROP_LETTER}
  local KEY_KEPT_MS, share = 90 * 24 * 3600 * 1000, 100
  local function delete(run, beforeEach)
    if share <= 0 then return false end
    local children = P .. 'children:' .. run.id
    -- Without the children's records, any of the family that went on would repeat their writes.
    if redis.call('EXISTS', children) == 1 and redis.call('HSETNX', run.key, 'deleting', 1) == 1 then
      cancelChildren(run, 'Its parent is being deleted.')
      -- Retention finishes what a client began and left.
      if not run.parent and not run.backlog then redis.call('ZADD', P .. 'ended', 0, run.id) end
    end
    while redis.call('EXISTS', children) == 1 do
      local child = load(redis.call('LINDEX', children, -1))
      -- Only under a parent that failed can one still be at work.
      if child and not hasEnded(child) then finish(child, 'cancelled', 'cancelled') end
      if child and not delete(child, beforeEach) then return false end
      redis.call('RPOP', children)
    end
    share = share - 1
    if beforeEach then beforeEach(run) end
    redis.call('UNLINK', P .. 'cap:children:' .. run.uid)
    local writes = redis.call('HGETALL', P .. 'writes:' .. run.id)
    for i = 1, #writes, 2 do
      local entry = P .. 'write:' .. writes[i]
      local uid, at = unpack(redis.call('HMGET', entry, 'uid', 'at'))
      if uid == run.uid and writes[i + 1] == '1' then
        -- A tool's own key must outlive the run, but nothing that the run said may.
        redis.call('HDEL', entry, 'run', 'call', 'input', 'outcome')
        redis.call('PEXPIREAT', entry, at + KEY_KEPT_MS)
      elseif uid == run.uid then
        redis.call('UNLINK', entry)
      end
    end
    for _, webhook in ipairs(redis.call('SMEMBERS', P .. 'webhooks:' .. run.id)) do
      dropLetter(webhook)
      redis.call('ZREM', P .. 'outbox', webhook)
      redis.call('UNLINK', P .. 'webhook:' .. webhook)
    end
    if run.parent then redis.call('SREM', P .. 'cancelling', run.id) end
    index(run, -1)
    redis.call('ZREM', P .. 'ended', run.id)
    if run.status == 'failed' then removeDeadLetter(run.id, run.agent, run.reason) end
    dropTexts('run:' .. run.id)
    dropTexts('step:' .. run.id)
    for _, kind in ipairs({ 'run:', 'journal:', 'step:', 'writes:', 'verdicts:', 'inbox:', 'webhooks:', 'working:', 'needy:' }) do redis.call('UNLINK', P .. kind .. run.id) end
    return true
  end`;

const EXPIRE = script(
  'always',
  /* lua */ `${DELETE_RUN}
  local ids = redis.call('ZRANGE', P .. 'ended', '-inf', now() - ARGV[1], 'BYSCORE', 'LIMIT', 0, share + 1)
  for _, id in ipairs(ids) do
    local run = load(id)
    if run and hasEnded(run) and not delete(run) then return 1 end
    redis.call('ZREM', P .. 'ended', id)
  end
  return 0`,
);

/** Deletes some of the runs that ended more than `retentionMs` ago, and says whether more are left. */
export async function expireRuns(store: Store, retentionMs: number): Promise<boolean> {
  return (await store.run(EXPIRE, retentionMs)) === 1;
}

// A run can use a prompt only if it was made while some worker had that prompt, so later runs need no look.
const FORGET_PROMPT = script(
  'always',
  /* lua */ `
  local MOST_RUNS = 1000
  local version, servedUntil = unpack(redis.call('ZRANGE', P .. 'prompts-served', '-inf', now() - ARGV[1], 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES'))
  if not version then return end

  local function mayBeUsed()
    local left = MOST_RUNS
    for _, group in ipairs(redis.call('HKEYS', P .. 'counts')) do
      if string.sub(group, 1, 2) == '*|' then
        for _, id in ipairs(redis.call('ZRANGE', P .. 'runs:' .. group, '-inf', servedUntil * 1000, 'BYSCORE', 'LIMIT', 0, left)) do
          local frozen = redis.call('HGET', P .. 'run:' .. id, 'frozen')
          left = left - 1
          if left == 0 or (frozen and cjson.decode(frozen).version == version) then return true end
        end
      end
    end
  end

  if mayBeUsed() then return redis.call('ZADD', P .. 'prompts-served', now(), version) end
  redis.call('HDEL', P .. 'prompts', version)
  redis.call('ZREM', P .. 'prompts-served', version)`,
);

/** Deletes one prompt that no worker has had for `retentionMs`. If a kept run may use it, it gets as long again. */
export async function expirePrompt(store: Store, retentionMs: number): Promise<void> {
  await store.run(FORGET_PROMPT, retentionMs);
}
