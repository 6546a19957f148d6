import type { ReplyFacts } from '../run/journal.ts';
import { addUsage, type Totals } from '../run/run.ts';
import type { Answer, ClaimedStep, Model, Next, Question } from './ports.ts';

/** A turn that is no step of the run: it makes no calls, and its reply is plain text. */
export type Aside = Pick<Question, 'messages'> & Partial<Pick<Question, 'maxTokens' | 'counted'>>;

/** Asks for the run's next reply, and counts what that cost whatever becomes of it. */
export async function ask(step: ClaimedStep, model: Model, aside?: Aside): Promise<Answer> {
  const { agent, binding, counts, history } = step;
  const answer = await model.ask(
    {
      prompt: binding.prompt,
      model: binding.model,
      effort: binding.effort,
      messages: history.messages,
      maxTokens: agent.maxTokens * 2 ** (counts.dropped?.truncated ?? 0),
      counted: history.counted,
      container: history.container,
      price: binding.model === agent.model ? agent.price : undefined,
      noCalls: aside !== undefined || agent.toolChoice === 'none',
      lastTurn: aside !== undefined,
      ...aside,
    },
    step.signal,
  );

  // The model that the run began on is retired, or closed to this key. It must not hold up the whole agent.
  if (answer.kind === 'account_fault' && binding.model !== agent.model) {
    step.binding = { ...binding, model: agent.model, effort: agent.effort };
    return ask(step, model, aside);
  }

  const spent = answer.kind === 'reply' ? answer.reply : answer.partial;
  if (spent) countSpending(step.totals, spent);
  if (answer.kind === 'reply') counts.retry = undefined;
  return answer;
}

function countSpending(totals: Totals, { usage, costUsd }: ReplyFacts): void {
  totals.usage = addUsage(totals.usage, usage);
  totals.costUsd = totals.costUsd === null || costUsd === null ? null : Number((totals.costUsd + costUsd).toFixed(10));
}

const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 60_000;

/** The queue retries, not the SDK, so that the wait holds no slot and survives the worker. */
export function retryLater(cause: string, { counts }: ClaimedStep, retryMs: number): Next {
  // Only its own waits count, so that a pause or a hold uses up none of the time.
  const { attempts, waitedMs } = counts.retry ?? { attempts: 0, waitedMs: 0 };
  if (waitedMs >= retryMs) {
    const message = `The model still failed after ${attempts + 1} attempts. Redrive the run when it is back. ${cause}`;
    return { kind: 'end', status: 'failed', reason: 'model_unavailable', message };
  }
  const delayMs = Math.min(FIRST_DELAY_MS * 2 ** attempts, LONGEST_DELAY_MS, retryMs / 10);
  const forMs = Math.ceil(delayMs * (0.75 + Math.random() / 2));
  counts.retry = { attempts: attempts + 1, waitedMs: waitedMs + forMs };
  return { kind: 'wait', reason: 'retry', message: cause, forMs };
}
