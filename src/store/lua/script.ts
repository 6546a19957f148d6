import { hash } from 'node:crypto';
import { MACHINE } from '../machine/machine.ts';
import { TEXTS } from '../machine/texts.ts';

export type Argument = string | number | Buffer;

export interface Script {
  name: string;
  lua: string;
  access: Access;
  /** Calls that are made together are sent as one. Only for a script that is quick, and is called all the time. */
  gathered: boolean;
  /** It only prepares or tidies for another script, so a client does not wait for it to reach a replica. */
  scratch: boolean;
}

/**
 * - `read` changes nothing.
 * - `write` is refused by a full Redis, before it has written anything. New work also calls `needRoom()`.
 * - `always` runs on a full Redis too, because it records what has happened or frees memory.
 */
type Access = 'read' | 'write' | 'always';

const FLAGS: Record<Access, string> = { read: ' flags=no-writes', write: '', always: ' flags=allow-oom' };

// The last tenth of Redis is kept for the runs that are under way.
const NEED_ROOM = /* lua */ `
local hasRoom
local function needRoom()
  if hasRoom then return end
  local info = redis.call('INFO', 'memory')
  local function read(name)
    local _, last = string.find(info, '\\n' .. name .. ':', 1, true)
    return last and tonumber(string.match(info, '^%d+', last + 1)) or 0
  end
  local most = read('maxmemory')
  if most > 0 and read('used_memory') - read('mem_not_counted_for_evict') >= 0.9 * most then
    error(redis.error_reply('FULL no room for new work'))
  end
  hasRoom = true
end`;

// One call's error is its own, and is marked as Redis marks that of a whole script.
const EACH_CALL = /* lua */ `
local results, at = {}, 1
while ARGV[at] do
  local last = at + ARGV[at]
  local worked, result = pcall(main, { unpack(ARGV, at + 1, last) })
  results[#results + 1] = not worked and redis.error_reply(result .. ' script: one call') or result or false
  at = last + 1
end
return results`;

// Redis defines a script's functions anew at each call, which would take longer than most scripts' own work.
const CALLS_MACHINE = new RegExp(`\\b(${MACHINE.match(/(?<=function )\w+/g)?.join('|')})\\(`);
const USES_TEXTS = /\b(keepText|dropTexts|referencedBytes)\b/;

/** A script that fails is not rolled back, so each checks first and writes last. */
export function script(access: Access, body: string, { gathered = false, scratch = false } = {}): Script {
  const lua = `#!lua${FLAGS[access]}
local P, clock = KEYS[1], nil
local function now()
  if not clock then
    local time = redis.call('TIME')
    clock = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return clock
end
${access !== 'read' && CALLS_MACHINE.test(body) ? MACHINE : ''}${body.includes('needRoom()') ? NEED_ROOM : ''}
${USES_TEXTS.test(body) ? TEXTS : ''}
local function main(ARGV)
${body}
end
${gathered ? EACH_CALL : 'return main(ARGV) or false'}`;
  return { name: `stepherd_${hash('sha1', lua)}`, lua, access, gathered, scratch };
}

/** A flat reply of names and values, as HGETALL gives in a script. */
export function pairs(flat: string[]): [string, string][] {
  return Array.from(
    { length: flat.length / 2 },
    (_, index) => [flat[2 * index], flat[2 * index + 1]] as [string, string],
  );
}
