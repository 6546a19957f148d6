import { setTimeout as sleep } from 'node:timers/promises';
import type { ExecuteContext } from '../../agent/tool.ts';
import { isToolError } from '../../agent/tool-error.ts';
import type { CallOutcome } from '../../run/journal.ts';
import type { Permit, Write } from '../ports.ts';
import { type Attempt, attemptTool } from '../user-code/attempt.ts';
import { describeFailure } from './call-errors.ts';
import { type Admitted, type CallResult, contextOf } from './checks.ts';
import { idempotencyKey } from './identity.ts';
import { project } from './results.ts';
import { attemptsMade, obtainPermit } from './tool-limits.ts';

export const MOST_ATTEMPTS = 3;
const LONGEST_SLEEP_MS = 366 * 24 * 3_600_000;

/** Runs a `read` or `idempotent` call: one that can safely run again, so that any failure is just an error. */
export async function runRepeatable(call: Admitted): Promise<CallResult> {
  const { tool, step } = call;
  let started: number | undefined;
  for (let attempts = attemptsMade(call) + 1; ; attempts += 1) {
    if (step.signal.aborted) return { kind: 'interrupted' };
    const permit = await obtainPermit(call, attempts - 1);
    if (permit.kind !== 'permit') return permit;
    started ??= performance.now();
    // Only a read is interrupted: a write that has begun is left to finish.
    const interrupt = tool.effect === 'read' ? step.signal : undefined;
    const result = await attemptTool(call, execution(call, permit), tool.timeoutMs, interrupt);
    permit.returnIfUnused();
    if (result.kind === 'interrupted') return result;
    if (attempts >= MOST_ATTEMPTS || !asksForRetry(result)) {
      return { kind: 'outcome', outcome: await outcomeOf(result, call, started) };
    }
    await backOff(attempts, step.signal);
  }
}

/** One attempt at the tool's `execute`. A guarded call passes its `write`, which has the key that was recorded. */
export function execution(call: Admitted, permit: Permit, write?: Write): (controller: AbortController) => unknown {
  return (controller) => {
    const execute = (): unknown => call.tool.execute(copyOf(call.input), writeContext(call, controller, write));
    return permit.use(() =>
      call.step.aroundCall ? call.step.aroundCall(call.use, controller.signal, execute) : execute(),
    );
  };
}

// A tool may change its input, and a retry must not start from that. Instances that a schema made keep their class.
function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf);
  if (!value || Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, copyOf(inner)]));
}

export function writeContext(call: Admitted, controller: AbortController, write?: Write): ExecuteContext<unknown> {
  const key = (): string => write?.key ?? idempotencyKey(call);
  const sleep = (ms: number): void => {
    if (!(ms >= 0 && ms <= LONGEST_SLEEP_MS)) throw new RangeError(`sleep takes from 0 ms to a year, not ${ms}.`);
    call.sleepMs = Math.ceil(ms);
  };
  return Object.assign(contextOf(call, controller, key), { sleep }) as ExecuteContext<unknown>;
}

export function asksForRetry(result: Attempt<unknown>): boolean {
  return result.kind === 'threw' && isToolError(result.thrown) && result.thrown.retryable;
}

/** Waits before the next attempt. Gives false if the step was interrupted meanwhile. */
export function backOff(attempts: number, signal: AbortSignal): Promise<boolean> {
  return sleep(200 * 4 ** (attempts - 1) * (0.75 + Math.random() / 2), true, { signal }).catch(() => false);
}

export async function outcomeOf(result: Attempt<unknown>, call: Admitted, started: number): Promise<CallOutcome> {
  const { tool, sleepMs } = call;
  const ms = Math.round(performance.now() - started);
  return result.kind === 'returned'
    ? { ms, sleepMs, ...(await project(result.value, tool, call)) }
    : { ms, sleepMs, error: describeFailure(result) };
}
