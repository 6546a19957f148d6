// Watches a worker's scripts go to Redis, from outside the product. A proxy could not: Sentinel gives a worker the
// primary's own address.
import { Redis } from 'ioredis';

/** The writes of a step, in order, each known by how its script's command begins. */
export const WRITES = {
  claim: 'stepherd:runs/claim:',
  reserve: 'stepherd:limits/reserve:',
  settle: 'stepherd:limits/settle:',
  reply: 'stepherd:runs/save-reply:',
  results: 'stepherd:runs/save-outcomes:',
  intent: 'stepherd:writes/begin:',
  outcome: 'stepherd:writes/end:',
  commit: 'stepherd:runs/commit:',
  'job-done': 'moveToFinished',
};

const FENCE = 'return run and run.owner == claim and run';

/** Gives `setTrap({ when, write, spring })`, which springs once: `before` that write is sent, or `after` its reply. */
export function tapRedis({ fence }) {
  let trap;
  const { defineCommand } = Redis.prototype;

  Redis.prototype.defineCommand = function (name, definition) {
    const lua = fence ? definition.lua : definition.lua.replace(FENCE, 'return run');
    defineCommand.call(this, name, { ...definition, lua });
    const send = this[name];
    this[name] = (...given) => {
      if (!trap || this.status !== 'ready' || !name.startsWith(WRITES[trap.write])) return send.apply(this, given);

      const { when, spring } = trap;
      trap = undefined;
      // Of several calls that were gathered into one command, these are the first's.
      const [, run, claim] = given.flat();
      const scene = { socket: this.stream, run, claim };
      if (when === 'before') spring(scene);
      return send.apply(this, given).finally(() => when === 'after' && spring(scene));
    };
  };
  return (next) => {
    trap = next;
  };
}
