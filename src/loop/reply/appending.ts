/** What a reply adds to the journal, when it is kept and when it is not. */
import { type Message, userMessage } from '../../run/content.ts';
import type { Reply, ReplyFacts, StepNote } from '../../run/journal.ts';
import type { ClaimedStep } from '../ports.ts';

type Appended = { messages: Message[]; note: StepNote };

export function kept(reply: Reply, { totals }: ClaimedStep, response?: Message): Appended {
  const note: StepNote = { type: 'step', number: totals.steps, ...factsOf(reply) };
  return { messages: [{ role: 'assistant', content: reply.content }, ...(response ? [response] : [])], note };
}

export function dropped(reply: ReplyFacts, cause: string, { totals }: ClaimedStep, tell?: string): Appended {
  const note: StepNote = { type: 'step', number: totals.steps + 1, ...factsOf(reply), dropped: cause };
  return { messages: tell ? [userMessage(tell)] : [], note };
}

export function factsOf({ model, stopReason, usage, costUsd, ms, container }: ReplyFacts): ReplyFacts {
  return { model, stopReason, usage, costUsd, ms, container };
}
