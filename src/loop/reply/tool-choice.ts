/** Today's models refuse a forced `tool_choice`, so `toolChoice: { tool }` is enforced here. */
import type { Call } from '../../run/run.ts';
import type { ClaimedStep, Next } from '../ports.ts';

interface ToolChoiceCounts {
  /** The replies that did not begin with the tool that `toolChoice` names. */
  misses?: number;
}

export const WRONG_FIRST_CALL = 'tool_not_called';
const MOST_MISSES = 3;
// The errors of a call that the tool never got to answer or refuse.
const NOT_A_CALL = ['invalid_input', 'cancelled'];

/** The tool that must be called before anything else, if it has not been. `more` are this step's calls so far. */
export function owedTool(
  { agent, binding, transcript }: ClaimedStep,
  more: () => Call[] = () => [],
): string | undefined {
  if (typeof agent.toolChoice !== 'object') return undefined;
  const { tool } = agent.toolChoice;
  if (!binding.prompt.tools.some(({ name }) => name === tool)) return undefined;
  const isOwed = (call: Call): boolean => call.tool === tool && !NOT_A_CALL.includes(call.error?.code ?? '');
  return transcript.callsSinceRestart.some(isOwed) || more().some(isOwed) ? undefined : tool;
}

export function countMiss(tool: string, step: ClaimedStep): Next {
  const counts: ToolChoiceCounts = step.counts;
  counts.misses = (counts.misses ?? 0) + 1;
  if (counts.misses < MOST_MISSES) return { kind: 'continue' };
  const message = `The model was told ${MOST_MISSES} times to begin by calling ${tool}, and did not. Say so in its system prompt.`;
  return { kind: 'end', status: 'failed', reason: 'tool_not_called', message };
}
