import type { RunContext } from '../agent/tool.ts';
import { attempt, type Interruptible } from './attempt.ts';
import { describeFailure, type Failure } from './call-errors.ts';
import { runContext } from './context.ts';
import type { ClaimedStep, Next } from './ports.ts';

/** Runs some of the agent's own code, with a time limit. */
export function runHook<Value>(
  step: ClaimedStep,
  code: (ctx: RunContext) => Promise<Value>,
): Promise<Interruptible<Value>> {
  const { agent, context, history, signal } = step;
  return attempt(
    (controller) => code(runContext(step, context, { calls: () => [...history.calls], controller })),
    agent.hookTimeoutMs,
    signal,
  );
}

export function hookFailed(failure: Failure, hook: 'prepare' | 'verify'): Next {
  const { code, message, detail } = describeFailure(failure, `The agent's ${hook}`);
  const said = code === 'tool_failed' || code === 'timeout' ? message : `${code}: ${message}`;
  return { kind: 'end', status: 'failed', reason: `${hook}_failed`, message: said, detail };
}
