/** How long a reply to reserve for under a cap. Reserving for the longest would let few calls run at once. */
import type { Answer, Question } from '../../loop/model.ts';
import type { Wanted } from '../../store/limits/caps.ts';
import type { ReplySize } from '../../store/limits/reply-sizes.ts';
import { FEWEST_USEFUL_TOKENS, fullTokens } from './run-limit.ts';

interface SizingCounts {
  /** The `max_tokens` at which a reply was cut because a cap had lowered it. The next request asks for more. */
  cutAt?: number;
}

/** A backlog's rows are alike, so they ask for the usual length even where there is money for more. */
export function sizeReply(
  question: Question,
  size: ReplySize | undefined,
  { cutAt }: SizingCounts,
  { isRow }: { isRow: boolean },
): Pick<Wanted, 'tokens' | 'leastTokens' | 'leastIsUsual'> {
  const full = fullTokens(question);
  const usual = cutAt ? undefined : size?.usualTokens;
  const leastTokens = Math.min(full, usual ?? (cutAt ? 2 * cutAt : FEWEST_USEFUL_TOKENS));
  return { tokens: isRow && usual ? leastTokens : full, leastTokens, leastIsUsual: usual !== undefined };
}

/** A reply that our own sizing cut is asked for again in full, and uses no attempt. */
export function unlessCutShort(answer: Answer, asked: number, question: Question, counts: SizingCounts): Answer {
  if (answer.kind !== 'reply' || answer.reply.stopReason !== 'max_tokens' || asked >= fullTokens(question))
    return answer;
  counts.cutAt = asked;
  return { kind: 'continue', partial: answer.reply };
}

export function forgetCut(counts: SizingCounts): void {
  counts.cutAt = undefined;
}
