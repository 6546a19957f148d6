/**
 * The storage format, and the rule for raising it. A worker of format 1 checks the format only as it starts, and would
 * misread what this version stores. So a worker of this version takes no step until the last of those has gone.
 */
import { script } from '../lua/script.ts';
import type { Store } from '../store.ts';

export const FORMAT = 2;

const RAISE = script(
  'always',
  /* lua */ `
  local format, found = tonumber(ARGV[1]), tonumber(redis.call('GET', P .. 'format'))
  if found and found >= format then return 'current' end
  for _, entry in ipairs(redis.call('HVALS', P .. 'workers')) do
    local expires, info = string.match(entry, '^(%d+) (.*)$')
    if tonumber(expires) > now() and (cjson.decode(info).format or 1) < format then return 'mixed' end
  end
  redis.call('SET', P .. 'format', format)
  return found and 'raised' or 'current'`,
);

/** Raises the format, after which older code refuses to start. Gives `mixed`, and does not, while an older worker lives. */
export function raiseFormat(store: Store): Promise<'current' | 'raised' | 'mixed'> {
  return store.run(RAISE, FORMAT);
}

/** Null until a worker has used the namespace. */
export function readFormat(store: Store): Promise<string | null> {
  return store.send((redis) => redis.get(store.key('format')));
}
