/**
 * The storage format, and the rule for raising it. A worker of format 1 checks the format only as it starts, and would
 * misread what this version stores. So a worker of this version takes no step until the last of those has gone.
 */
import { z } from 'zod';
import { script } from '../lua/script.ts';
import { FORMAT } from '../redis/requirements.ts';
import type { Store } from '../store.ts';

const raise = script('fleet/raise-format', {
  args: { format: 'number' },
  reply: z.enum(['current', 'raised', 'mixed']),
});

/** Raises the format, after which older code refuses to start. Gives `mixed`, and does not, while an older worker lives. */
export function raiseFormat(store: Store): Promise<'current' | 'raised' | 'mixed'> {
  return raise(store, { format: FORMAT });
}

/** Null until a worker has used the namespace. */
export function readFormat(store: Store): Promise<string | null> {
  return store.send((redis) => redis.get(store.key('format')));
}
