/**
 * Lua takes several milliseconds a megabyte each time that it touches a text, so a large goal goes round it.
 *
 *   upload:<uid>   list  a placeholder, then the first entry of a journal; for ten minutes
 */
import { script } from './script.ts';
import type { Store } from './store.ts';

export const LARGE_GOAL_CHARS = 256 * 1024;

// The list expires before it has the goal, so that a client that dies leaves nothing behind.
const OPEN = script(
  'write',
  /* lua */ `
  redis.call('RPUSH', P .. 'upload:' .. ARGV[1], '')
  redis.call('LTRIM', P .. 'upload:' .. ARGV[1], 0, 0)
  redis.call('PEXPIRE', P .. 'upload:' .. ARGV[1], 600000)
  return now()`,
);

/** Lua: makes an upload the journal of a new run. */
export const TAKE_UPLOAD = /* lua */ `
  local function takeUpload(uid, id)
    local upload = P .. 'upload:' .. uid
    if redis.call('LLEN', upload) < 2 then error(redis.error_reply('the goal was lost on its way')) end
    redis.call('LTRIM', upload, 1, 1)
    redis.call('PERSIST', upload)
    redis.call('RENAME', upload, P .. 'journal:' .. id)
  end`;

/** Has `goal`, which is JSON, ready for the script that `create` runs. */
export async function withUpload<Result>(
  store: Store,
  uid: string,
  goal: string,
  create: () => Promise<Result>,
): Promise<Result> {
  const key = store.key(`upload:${uid}`);
  const at = await store.run<number>(OPEN, uid);
  try {
    await store.send((redis) => redis.rpush(key, `{"type":"goal","at":${at},"goal":${goal}}`));
    return await create();
  } finally {
    await store.send((redis) => redis.unlink(key)).catch(() => {});
  }
}
