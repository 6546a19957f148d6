/** A run that is stopped, by `maxSteps` or for repeating itself, gets one turn to say what is unresolved. */

import { textsOf, userMessage } from '../../run/content.ts';
import { encode } from '../../run/journal-format.ts';
import type { ClaimedStep, Ending, StepOutcome, StepPorts } from '../ports.ts';
import { dropped } from './appending.ts';
import { ask } from './ask.ts';
import { billedFor } from './spending.ts';

interface StopCounts {
  /** The replies kept, which `maxSteps` limits. */
  steps?: number;
  /** The run has been stopped, and ends in this way after its last turn. */
  stopping?: Ending;
}

const LAST_WORDS =
  'This run has been stopped, and you can call no more tools. In a few sentences, tell the person who takes ' +
  'over what has been done and what is still unresolved.';

/** The run fails whatever the answer is, so a model that cannot give one is not waited for. */
export async function lastTurn(ending: Ending, step: ClaimedStep, { model }: StepPorts): Promise<StepOutcome> {
  const answer = await ask(step, model, {
    messages: [...step.transcript.closedMessages, encode(userMessage(LAST_WORDS))],
  });
  const spent = billedFor(answer);
  const append = spent && dropped(spent, 'last_turn', step);
  const comesBack = answer.kind === 'rate_limited' || answer.kind === 'interrupted' || answer.kind === 'continue';
  if (comesBack || (answer.kind === 'wait' && answer.reason !== 'budget')) return { next: answer, append };

  const spoke = answer.kind === 'reply' && answer.reply.stopReason !== 'refusal';
  const unresolved = spoke ? textsOf(answer.reply.content).join('').trim() : '';
  return { next: { kind: 'end', ...ending, unresolved: unresolved || undefined }, append };
}

/** How the run is to end, if it has been stopped or has used all its steps. */
export function dueEnding({ agent, counts }: ClaimedStep): Ending | undefined {
  const { stopping, steps = 0 }: StopCounts = counts;
  if (stopping || steps < agent.maxSteps) return stopping;
  const message = `The run used its ${agent.maxSteps} steps without finishing. Redrive it for as many again, or raise maxSteps.`;
  return { status: 'failed', reason: 'max_steps', message };
}

export function countStep(counts: StopCounts): void {
  counts.steps = (counts.steps ?? 0) + 1;
}

/** Makes the run's next turn its last. */
export function stopRun(counts: StopCounts, ending: Ending): void {
  counts.stopping = ending;
}
