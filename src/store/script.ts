import { hash } from 'node:crypto';
import { MACHINE } from './machine.ts';

export interface Script {
  name: string;
  lua: string;
}

/**
 * - `read` changes nothing.
 * - `write` is refused by a full Redis, before it has written anything.
 * - `always` runs on a full Redis too, because it records what has happened or frees memory.
 */
type Access = 'read' | 'write' | 'always';

const FLAGS: Record<Access, string> = { read: ' flags=no-writes', write: '', always: ' flags=allow-oom' };

/** A script that fails is not rolled back, so each checks first and writes last. It also gives the jobs to add. */
export function script(access: Access, body: string): Script {
  const lua = `#!lua${FLAGS[access]}
local P, jobs, clock = KEYS[1], {}, nil
local function now()
  if not clock then
    local time = redis.call('TIME')
    clock = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return clock
end
${access === 'read' ? '' : MACHINE}
local function main()
${body}
end
return { main() or false, jobs }`;
  return { name: `stepherd_${hash('sha1', lua)}`, lua };
}

/** A flat reply of names and values, as HGETALL gives in a script. */
export function pairs(flat: string[]): [string, string][] {
  return Array.from(
    { length: flat.length / 2 },
    (_, index) => [flat[2 * index], flat[2 * index + 1]] as [string, string],
  );
}
