import { findNamesakes } from '../../agent/namesakes.ts';
import type { Tool } from '../../agent/tool.ts';
import { fingerprint } from '../../base/json.ts';
import type { ToolUse } from '../../run/content.ts';
import type { CallOutcome } from '../../run/journal.ts';
import type { ChildState, ClaimedStep, StepRecord } from '../ports.ts';
import { callError } from './call-errors.ts';
import type { CallResult, Halt } from './checks.ts';
import { project } from './results.ts';

export const AWAIT_CHILDREN: Halt = { kind: 'wait', reason: 'children', message: 'Its sub-agents are at work.' };

/** Starts the call's child run, unless it has been. Gives the outcome once the child has ended. */
export async function visitChild(
  use: ToolUse,
  before: ToolUse[],
  tool: Tool | undefined,
  step: ClaimedStep,
  record: StepRecord,
): Promise<CallResult> {
  const id = step.open?.marks.get(use.id)?.child ?? childId(use, before, step);
  const goal = use.input.goal ?? null;
  const namesakes = findNamesakes(step.agent);
  const state = await record.startChild({ id, callId: use.id, agent: use.name, goal, namesakes });
  if (state.kind === 'interrupted') return state;
  if (state.kind === 'working') return AWAIT_CHILDREN;
  if (state.kind === 'refused')
    return { kind: 'outcome', outcome: { error: callError('too_many_children', state.message) } };
  return { kind: 'outcome', outcome: { ...(await outcomeOf(state, tool)), child: id } };
}

export function hasStarted({ id }: ToolUse, { open }: ClaimedStep): boolean {
  return open?.marks.get(id)?.child !== undefined;
}

/** A child's id is made from its goal, not from the call's id, so that a restarted run finds its earlier children. */
function childId({ name, input }: ToolUse, before: ToolUse[], { uid, transcript }: ClaimedStep): string {
  const goal = fingerprint(input.goal ?? null);
  const earlier = [...transcript.callsSinceRestart.map((call) => ({ name: call.tool, input: call.input })), ...before];
  const times = earlier.filter((other) => other.name === name && fingerprint(other.input.goal ?? null) === goal).length;
  return `${name}-${fingerprint([uid, name, goal, times]).slice(0, 16)}`;
}

async function outcomeOf(child: ChildState & { kind: 'ended' }, tool: Tool | undefined): Promise<CallOutcome> {
  const { status, reason, message, output, unresolved } = child;
  // The child may have made writes, so its result is treated as a write's: a `toModel` that throws is no failure.
  if (status === 'completed') return project(output, tool && { ...tool, effect: 'once' });
  const said = [`The sub-agent ended as ${status} (${reason}).`, message, unresolved && `Unresolved: ${unresolved}`];
  return { error: callError(`child_${status}`, said.filter(Boolean).join(' ')) };
}
