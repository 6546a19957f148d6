import type { RunContext } from '../agent/tool.ts';
import type { Call } from '../run/run.ts';
import { attempt, type Interruptible } from './attempt.ts';
import { describeFailure, type Failure } from './call-errors.ts';
import type { ClaimedStep, Next } from './ports.ts';

/** Runs some of the agent's own code, with a time limit. */
export function runHook<Value>(
  step: ClaimedStep,
  code: (ctx: RunContext) => Promise<Value>,
): Promise<Interruptible<Value>> {
  const { agent, context, history, signal } = step;
  return attempt(
    (controller) => code(runContext(step, context, () => [...history.calls], controller)),
    agent.hookTimeoutMs,
    signal,
  );
}

// Getters, because a signal and the list of calls each cost more than a quick tool does.
export function runContext<Context>(
  { runId }: ClaimedStep,
  context: Context,
  calls: () => Call[],
  controller: AbortController,
): RunContext<Context> {
  return {
    runId,
    context,
    get calls() {
      return calls();
    },
    get signal() {
      return controller.signal;
    },
  };
}

export function hookFailed(failure: Failure, hook: 'prepare' | 'verify'): Next {
  const { code, message, detail } = describeFailure(failure, `The agent's ${hook}`);
  const said = code === 'tool_failed' || code === 'timeout' ? message : `${code}: ${message}`;
  return { kind: 'end', status: 'failed', reason: `${hook}_failed`, message: said, detail };
}
