/** A run that is stopped, by its ceiling or for repeats, gets one turn to say what is unresolved. */
import { textsOf, userMessage } from '../../run/content.ts';
import { encode } from '../../run/journal-format.ts';
import type { ClaimedStep, Ending, StepOutcome, StepPorts } from '../ports.ts';
import { dropped } from './appending.ts';
import { ask } from './ask.ts';

const LAST_WORDS =
  'This run has been stopped, and you can call no more tools. In a few sentences, tell the person who takes ' +
  'over what has been done and what is still unresolved.';

/** The run fails whatever the answer is, so a model that cannot give one is not waited for. */
export async function lastTurn(ending: Ending, step: ClaimedStep, { model }: StepPorts): Promise<StepOutcome> {
  const answer = await ask(step, model, {
    messages: [...step.transcript.closedMessages, encode(userMessage(LAST_WORDS))],
  });
  const spent = answer.kind === 'reply' ? answer.reply : answer.partial;
  const append = spent && dropped(spent, 'last_turn', step);
  const comesBack = answer.kind === 'rate_limited' || answer.kind === 'interrupted' || answer.kind === 'continue';
  if (comesBack || (answer.kind === 'wait' && answer.reason !== 'budget')) return { next: answer, append };

  const spoke = answer.kind === 'reply' && answer.reply.stopReason !== 'refusal';
  const unresolved = spoke ? textsOf(answer.reply.content).join('').trim() : '';
  return { next: { kind: 'end', ...ending, unresolved: unresolved || undefined }, append };
}

export function checkCeiling({ agent, counts }: ClaimedStep): Ending | undefined {
  if ((counts.steps ?? 0) < agent.maxSteps) return undefined;
  const message = `The run used its ${agent.maxSteps} steps without finishing. Redrive it for as many again, or raise maxSteps.`;
  return { status: 'failed', reason: 'max_steps', message };
}
