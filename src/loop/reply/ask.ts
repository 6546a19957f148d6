import type { Answer, Model, Question } from '../model.ts';
import type { ClaimedStep } from '../ports.ts';
import { forgetRetries } from './no-reply.ts';
import { billedFor, countSpending, type Ledger } from './spending.ts';
import { timesTruncated } from './stop-reasons.ts';

/** A request outside the run's steps, for a summary or its last words. It allows no calls, and gets plain text. */
export type Aside = Pick<Question, 'messages'> & Partial<Pick<Question, 'maxTokens' | 'counted'>>;

/** Asks for the run's next reply, and counts what that cost whatever becomes of it. */
export async function ask(step: ClaimedStep, model: Model, aside?: Aside): Promise<Answer> {
  const { agent, binding, counts, transcript } = step;
  const totals: Ledger = step.totals;
  const answer = await model.ask(
    {
      ...binding,
      messages: transcript.messages,
      maxTokens: agent.maxTokens * 2 ** timesTruncated(counts),
      counted: totals.isUncounted || !transcript.counted?.tokens ? undefined : transcript.counted,
      container: transcript.container,
      price: binding.model === agent.model ? agent.price : undefined,
      noCalls: aside !== undefined || agent.toolChoice === 'none',
      lastTurn: aside !== undefined,
      ...aside,
    },
    step.signal,
  );

  // The model that the run began on is retired, or closed to this key, so the run moves to its agent's model.
  // Reporting the fault would pause all of the agent's runs.
  if (answer.kind === 'account_fault' && binding.model !== agent.model) {
    step.binding = { ...binding, model: agent.model, effort: agent.effort };
    return ask(step, model, aside);
  }

  const billed = billedFor(answer);
  if (billed) countSpending(totals, billed);
  if (answer.kind === 'reply') forgetRetries(counts);
  return answer;
}
