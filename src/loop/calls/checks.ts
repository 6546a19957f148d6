import type { CallContext, Tool } from '../../agent/tool.ts';
import { describeIssues } from '../../base/errors.ts';
import type { ToolUse } from '../../run/content.ts';
import type { CallOutcome } from '../../run/journal.ts';
import type { Call, CallError } from '../../run/run.ts';
import type { Waiting } from '../model.ts';
import type { ClaimedStep, StepRecord } from '../ports.ts';
import { attemptTool } from '../user-code/attempt.ts';
import { runContext } from '../user-code/context.ts';
import { callError, describeFailure } from './call-errors.ts';

export interface CallScope {
  use: ToolUse;
  step: ClaimedStep;
  record: StepRecord;
  earlier(): Call[];
}

/** A call that has passed its checks, with its input and context as the tool's schemas parsed them. */
export interface Admitted extends CallScope {
  kind: 'admitted';
  tool: Tool;
  input: unknown;
  context: unknown;
  /** What the tool's own `key` gave. */
  ownKey?: string;
  /** What it has passed to `ctx.sleep`. */
  sleepMs?: number;
}

/** The step cannot go on for now. */
export type Halt = ({ kind: 'wait' } & Waiting) | { kind: 'interrupted' };
export type CallResult = { kind: 'outcome'; outcome: CallOutcome } | Halt;

/** Checks that the tool exists, the input is valid and the call is authorised. A check that throws or hangs refuses. */
export async function admit(tool: Tool | undefined, scope: CallScope): Promise<Admitted | CallResult> {
  const { use, step, record } = scope;
  if (!tool) {
    if (wasOffered(use, step) && (await record.anotherWorkerHas(use.name))) {
      const message = `Waiting for a worker that has the tool ${use.name}.`;
      return { kind: 'wait', reason: 'tool_elsewhere', message, forMs: Math.ceil(100 + Math.random() * 400) };
    }
    return refuse(callError('unknown_tool', `There is no tool named ${JSON.stringify(use.name)}.`), scope);
  }

  const checked = await attemptTool(
    scope,
    (controller) => runChecks(tool, scope, controller),
    tool.timeoutMs,
    step.signal,
  );
  if (checked.kind === 'interrupted') return checked;
  if (checked.kind !== 'returned') return refuse(describeFailure(checked, 'A check on this call'), scope);
  return 'kind' in checked.value ? checked.value : refuse(checked.value, scope);
}

/** Whether the run's prompt has the tool. A deploy may have added or removed tools since that prompt was frozen. */
export function wasOffered({ name }: ToolUse, { agent, binding }: ClaimedStep): boolean {
  return agent.toolChoice !== 'none' && binding.prompt.tools.some((spec) => spec.name === name);
}

async function runChecks(tool: Tool, scope: CallScope, controller: AbortController): Promise<Admitted | CallError> {
  // A copy, because a tool may change its input, and the transcript must not change.
  const input = await tool.input.safeParseAsync(JSON.parse(JSON.stringify(scope.use.input)));
  if (!input.success) {
    const { message, fields } = describeIssues(input.error);
    return callError('invalid_input', message, fields);
  }

  const context = await tool.context?.safeParseAsync(scope.step.context);
  if (context?.error) return { ...UNAUTHORIZED, detail: `The run's context: ${describeIssues(context.error).message}` };

  const call: Admitted = {
    kind: 'admitted',
    ...scope,
    tool,
    input: input.data,
    context: context ? context.data : scope.step.context,
  };
  if (tool.authorize && (await tool.authorize(call.input, contextOf(call, controller))) !== true) return UNAUTHORIZED;
  if (!tool.key) return call;

  const ownKey = await tool.key(call.input, contextOf(call, controller));
  if (typeof ownKey !== 'string' || !ownKey)
    throw new TypeError(`The key of ${tool.name} must be text, and not empty.`);
  return Object.assign({}, call, { ownKey });
}

const UNAUTHORIZED = callError('unauthorized', 'This run is not allowed to make this call.');

/** Answers a call with an error, which says that nothing happened. A write that has begun goes to a person instead. */
export function refuse(error: CallError, scope: Pick<CallScope, 'use' | 'step'>): CallResult {
  if (!scope.step.open?.intents.has(scope.use.id)) return { kind: 'outcome', outcome: { error } };
  return outcomeUnknown(scope.use, `It was cut off, and cannot run again (${error.code}).`);
}

export function outcomeUnknown({ id, name, input }: ToolUse, cause: string, detail?: string): Halt {
  return {
    kind: 'wait',
    reason: 'outcome_unknown',
    message: `The call to ${name} may or may not have happened. ${cause}`,
    pending: [{ callId: id, tool: name, input, reason: 'outcome_unknown' }],
    detail,
  };
}

export function contextOf(
  { use, step, context, earlier }: Admitted,
  controller: AbortController,
  idempotencyKey?: () => string,
): CallContext<unknown> {
  // A spread would call the context's getters.
  return Object.assign(runContext(step, context, { calls: earlier, controller, idempotencyKey }), { callId: use.id });
}
