// Watches a worker's scripts go to Redis, from outside the product. A proxy could not: Sentinel gives a worker the
// primary's own address.
import { Redis } from 'ioredis';

/** The writes of a step, in order, each known by its script. */
export const WRITES = {
  claim: ({ lua }) => lua.includes("return { 'claimed'"),
  reserve: ({ lua }) => lua.includes("return { 'reserved'"),
  settle: ({ lua }) => lua.includes('settleCall(ARGV[1], ARGV[2])'),
  reply: ({ lua }, args) => lua.includes("or 'saved'") && args.includes('reply'),
  results: ({ lua }, args) => lua.includes("or 'saved'") && !args.includes('reply'),
  intent: ({ lua }, args) => lua.includes("return { 'go'") && args.length > 6,
  outcome: ({ lua }) => lua.includes("if happened == '1' then"),
  commit: ({ lua }) => lua.includes("return 'committed'"),
  'job-done': ({ name }) => name.startsWith('moveToFinished'),
};

const FENCE = /(run\.)?owner ~= (claim|ARGV\[2\]) then return/g;

/** Gives `setTrap({ when, write, spring })`, which springs once: `before` that write is sent, or `after` its reply. */
export function tapRedis({ fence }) {
  let trap;
  const { defineCommand } = Redis.prototype;

  Redis.prototype.defineCommand = function (name, definition) {
    const lua = fence ? definition.lua : definition.lua.replace(FENCE, 'false then return');
    defineCommand.call(this, name, { ...definition, lua });
    const send = this[name];
    this[name] = (...given) => {
      const calls = trap && this.status === 'ready' ? callsIn(lua, given.flat().slice(1)) : [];
      const args = calls.find((call) => WRITES[trap.write]({ name, lua }, call));
      if (!args) return send.apply(this, given);

      const { when, spring } = trap;
      trap = undefined;
      const scene = { socket: this.stream, run: args[0], claim: args[1] };
      if (when === 'before') spring(scene);
      return send.apply(this, given).finally(() => when === 'after' && spring(scene));
    };
  };
  return (next) => {
    trap = next;
  };
}

/** A gathered script is given each call's length, and then its arguments. */
function callsIn(lua, args) {
  if (!lua.includes('pcall(main')) return [args];
  const calls = [];
  while (args.length > 0) calls.push(args.splice(0, args.shift()));
  return calls;
}
