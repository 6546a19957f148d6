/** What a streamed call has cost, also where the API has not said. */
import type { Billed, Question } from '../loop/model.ts';
import { allInputTokens } from '../run/run.ts';
import { boundCost } from './bound.ts';
import { measure, priceAtDearest } from './cost.ts';
import type { ReplyStream } from './stream.ts';

/** A cost that the reply's own figures cannot give is unknown, and what stands in for it errs high. */
export function billOf(stream: ReplyStream, question: Question, ms: number): Billed {
  const { passes, stopReason, container } = stream;
  // Searches are reported only at the end, but a cut stream is billed for those that it made.
  const reported =
    passes?.searches && !stream.usage.server_tool_use?.web_search_requests && !stopReason
      ? { ...stream.usage, server_tool_use: { web_search_requests: passes.searches } }
      : stream.usage;
  const { usage, costUsd } = measure(reported, stream.model, question);
  const billed: Billed = { model: stream.model ?? question.model, stopReason, container, usage, costUsd, ms };

  const lacksInput = allInputTokens(usage) === 0;
  const lacksOutput = usage.output_tokens === 0 && stream.chars > 0;
  const inputUsd = lacksInput ? boundCost(question).inputUsd : 0;
  // The rest of a cut stream is counted by `unseenUsdOf`.
  const passesUsd = lacksInput && stopReason ? (passes?.unreportedUsd({ prevented: true }) ?? 0) : 0;
  const outputUsd = lacksOutput && stopReason ? boundOutput(stream, question, ms) : 0;
  const missingUsd = inputUsd + passesUsd + outputUsd;
  if (costUsd !== null && missingUsd === 0) return billed;
  return { ...billed, costUsd: null, assumedUsd: (costUsd ?? priceAtDearest(reported)) + missingUsd };
}

/** What a stream that ended early may have been billed for, beyond what it reported. */
export function unseenUsdOf(stream: ReplyStream, question: Question, ms: number): number {
  if (stream.stopReason) return 0;
  const { passes } = stream;
  const passesUsd = passes?.unreportedUsd({ prevented: passes.neededUsd !== undefined }) ?? 0;
  return boundOutput(stream, question, ms) + passesUsd;
}

// Thinking can be hidden, so time counts too: no model writes a token a millisecond.
function boundOutput({ chars }: ReplyStream, question: Question, ms: number): number {
  return Math.min(chars + ms, question.maxTokens) * boundCost(question).usdPerOutputToken;
}
