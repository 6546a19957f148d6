export type Settled<Value> = { kind: 'returned'; value: Value } | { kind: 'threw'; thrown: unknown };

/** After a timeout the code may still be running; `late` never rejects. */
export type Attempt<Value> = Settled<Value> | { kind: 'timeout'; afterMs: number; late: Promise<Settled<Value>> };
export type Interruptible<Value> = Attempt<Value> | { kind: 'interrupted' };

type Code<Value> = (controller: AbortController) => Value | PromiseLike<Value>;

/** Runs a user's code, which may throw anything, hang or ignore its signal. Never rejects. */
export function attempt<Value>(code: Code<Value>, timeoutMs: number): Promise<Attempt<Value>>;
export function attempt<Value>(
  code: Code<Value>,
  timeoutMs: number,
  interrupt?: AbortSignal,
): Promise<Interruptible<Value>>;
export function attempt<Value>(
  code: Code<Value>,
  timeoutMs: number,
  interrupt?: AbortSignal,
): Promise<Interruptible<Value>> {
  if (interrupt?.aborted) return Promise.resolve({ kind: 'interrupted' });
  return new Promise((resolve) => {
    const controller = new AbortController();
    const finish = (result: Interruptible<Value>): void => {
      clearTimeout(timer);
      interrupt?.removeEventListener('abort', onInterrupt);
      resolve(result);
    };
    const onInterrupt = (): void => {
      finish({ kind: 'interrupted' });
      controller.abort(interrupt?.reason);
    };
    const timer = setTimeout(() => {
      finish({ kind: 'timeout', afterMs: timeoutMs, late });
      controller.abort(new DOMException(`No answer in ${timeoutMs} ms`, 'TimeoutError'));
    }, timeoutMs);
    interrupt?.addEventListener('abort', onInterrupt);
    const late = settle(() => code(controller));
    void late.then(finish);
  });
}

async function settle<Value>(code: () => Value | PromiseLike<Value>): Promise<Settled<Value>> {
  try {
    return { kind: 'returned', value: await code() };
  } catch (thrown) {
    return { kind: 'threw', thrown };
  }
}
