import { AsyncLocalStorage } from 'node:async_hooks';
import type { ToolUse } from '../../run/content.ts';
import type { ClaimedStep } from '../ports.ts';

/** An origin holds only names, because any promise or timer that the code leaves behind keeps it in memory. */
interface Origin {
  namespace: string;
  run: string;
  agent: string;
  tool?: string;
  call?: string;
  hook?: string;
}

/** Knows whose code set a promise or a callback going. Like the promises themselves, this belongs to the process. */
export const origins = new AsyncLocalStorage<Origin | undefined>();

export type Settled<Value> = { kind: 'returned'; value: Value } | { kind: 'threw'; thrown: unknown };

/** After a timeout the code may still be running; `late` never rejects. */
export type Attempt<Value> = Settled<Value> | { kind: 'timeout'; afterMs: number; late: Promise<Settled<Value>> };
export type Interruptible<Value> = Attempt<Value> | { kind: 'interrupted' };

type Code<Value> = (controller: AbortController) => Value | PromiseLike<Value>;

/** Runs a user's code, which may throw anything, hang or ignore its signal. Never rejects. */
export function attempt<Value>(
  code: Code<Value>,
  timeoutMs: number,
  interrupt?: AbortSignal,
  origin?: Origin,
): Promise<Interruptible<Value>> {
  if (interrupt?.aborted) return Promise.resolve({ kind: 'interrupted' });
  return new Promise((resolve) => {
    const controller = new AbortController();
    // The listeners on its signal are the user's code too.
    const asUser = <Result>(act: () => Result): Result => (origin ? origins.run(origin, act) : act());
    const finish = (result: Interruptible<Value>): void => {
      clearTimeout(timer);
      interrupt?.removeEventListener('abort', onInterrupt);
      resolve(result);
    };
    const onInterrupt = (): void => {
      finish({ kind: 'interrupted' });
      asUser(() => controller.abort(interrupt?.reason));
    };
    const timer = setTimeout(() => {
      finish({ kind: 'timeout', afterMs: timeoutMs, late });
      asUser(() => controller.abort(new DOMException(`No answer in ${timeoutMs} ms`, 'TimeoutError')));
    }, timeoutMs);
    interrupt?.addEventListener('abort', onInterrupt);
    const late = asUser(() => settle(() => code(controller)));
    void late.then(finish);
  });
}

export interface CallSite {
  step: ClaimedStep;
  use: ToolUse;
}

/** As `attempt`, for any of a tool's code: a fault that it leaves behind is logged against this call. */
export function attemptTool<Value>(
  { step: { namespace, runId, agent }, use }: CallSite,
  code: Code<Value>,
  timeoutMs: number,
  interrupt?: AbortSignal,
): Promise<Interruptible<Value>> {
  const origin = { namespace, run: runId, agent: agent.name, tool: use.name, call: use.id };
  return attempt(code, timeoutMs, interrupt, origin);
}

/** As `attemptTool`, for code that must not be interrupted, such as a write. Only its time limit ends the wait. */
export function attemptToEnd<Value>(
  site: CallSite | undefined,
  code: Code<Value>,
  ms: number,
): Promise<Attempt<Value>> {
  return (site ? attemptTool(site, code, ms) : attempt(code, ms)) as Promise<Attempt<Value>>;
}

async function settle<Value>(code: () => Value | PromiseLike<Value>): Promise<Settled<Value>> {
  try {
    return { kind: 'returned', value: await code() };
  } catch (thrown) {
    return { kind: 'threw', thrown };
  }
}
