import type { RunContext } from '../../agent/tool.ts';
import { describeFailure, type Failure } from '../calls/call-errors.ts';
import type { ClaimedStep, Next } from '../ports.ts';
import { attempt, type Interruptible } from './attempt.ts';
import { runContext } from './context.ts';

type Hook = 'prepare' | 'verify';

/** Runs some of the agent's own code, with a time limit. */
export function runHook<Value>(
  step: ClaimedStep,
  hook: Hook,
  code: (ctx: RunContext) => Promise<Value>,
): Promise<Interruptible<Value>> {
  const { namespace, runId, agent, context, transcript, signal } = step;
  return attempt(
    (controller) => code(runContext(step, context, { calls: () => [...transcript.calls], controller })),
    agent.hookTimeoutMs,
    signal,
    { namespace, run: runId, agent: agent.name, hook },
  );
}

export function hookFailed(failure: Failure, hook: Hook): Next {
  const { code, message, detail } = describeFailure(failure, `The agent's ${hook}`);
  const said = code === 'tool_failed' || code === 'timeout' ? message : `${code}: ${message}`;
  return { kind: 'end', status: 'failed', reason: `${hook}_failed`, message: said, detail };
}
