/** The `ctx` that a user's code is given. */
import type { RunContext } from '../../agent/tool.ts';
import type { Call } from '../../run/run.ts';
import type { ClaimedStep } from '../ports.ts';

/** These are worked out when they are read, because each costs more than a quick tool does. */
interface Lazy {
  calls(): Call[];
  controller: AbortController;
  idempotencyKey?(): string;
}

const LAZY = Symbol('lazy');

// All contexts share their getters. An object literal with getters takes three times as long to make, and keeps its
// whole step in memory until the next full garbage collection.
function getter(read: (lazy: Lazy) => unknown): PropertyDescriptor {
  return {
    enumerable: true, // so that `{ ...ctx }` has it
    get(this: { [LAZY]: Lazy }) {
      return read(this[LAZY]);
    },
  };
}

const CALLS = getter((lazy) => lazy.calls());
const SIGNAL = getter((lazy) => lazy.controller.signal);
const KEY = getter((lazy) => lazy.idempotencyKey?.());

export function runContext<Context>({ runId }: ClaimedStep, context: Context, lazy: Lazy): RunContext<Context> {
  const ctx = Object.defineProperty({ runId, context }, LAZY, { value: lazy });
  Object.defineProperty(ctx, 'calls', CALLS);
  Object.defineProperty(ctx, 'signal', SIGNAL);
  if (lazy.idempotencyKey) Object.defineProperty(ctx, 'idempotencyKey', KEY);
  return ctx as RunContext<Context>;
}
