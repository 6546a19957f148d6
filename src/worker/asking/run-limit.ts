import type { Answer, Model, Question } from '../../loop/model.ts';
import { type Bound, boundCost } from '../../model/bound.ts';
import { modelFacts } from '../../model/models.ts';
import type { Totals } from '../../run/run.ts';

export const DEFAULT_MAX_USD = 10;
const FEWEST_USEFUL_TOKENS = 16;

export interface RunLimit {
  /** The limit that a user set, if any. */
  maxUsd?: number;
  totals: Totals & { unseenUsd?: number };
  /** Calls that a dead worker may have made, and that have not been counted yet. */
  lostCalls: number;
  /** What its sub-agents have spent, or may have. */
  childrenUsd: number;
}

/**
 * Keeps one run under its dollar limit: a call is made only if its worst case fits, with `max_tokens` lowered to
 * what is left. What may have been billed but was never reported counts against the limit as `unseenUsd`.
 */
export function withRunLimit(model: Model, limit: RunLimit): Model {
  const { totals, maxUsd = DEFAULT_MAX_USD } = limit;
  const leftUsd = (): number => leftForChildren(limit) - limit.childrenUsd;
  const countUnseen = (usd: number): void => {
    totals.unseenUsd = (totals.unseenUsd ?? 0) + usd;
  };

  return {
    async ask(question, signal) {
      const bound = totals.costUsd === null ? undefined : boundCost(question);
      if (!bound) return limit.maxUsd === undefined ? model.ask(question, signal) : unpriced(question);

      for (; limit.lostCalls > 0; limit.lostCalls -= 1) {
        const lostTokens = affordable(question, bound, leftUsd());
        if (lostTokens > 0) countUnseen(bound.inputUsd + lostTokens * bound.usdPerOutputToken);
      }
      const maxTokens = affordable(question, bound, leftUsd());
      if (maxTokens === 0)
        return {
          kind: 'rejected',
          reason: 'max_usd',
          message: explain(maxUsd, { ...totals, costUsd: (totals.costUsd ?? 0) + limit.childrenUsd }),
        };

      const answer = await model.ask({ ...question, maxTokens }, signal);
      if (answer.kind !== 'reply') {
        countUnseen(Math.min(answer.unreportedTokens ?? 0, maxTokens) * bound.usdPerOutputToken);
        return answer;
      }
      const cutByLimit = answer.reply.stopReason === 'max_tokens' && maxTokens < fullTokens(question);
      if (!cutByLimit) return answer;
      const spent = { ...totals, costUsd: (totals.costUsd ?? 0) + (answer.reply.costUsd ?? 0) + limit.childrenUsd };
      return { kind: 'rejected', reason: 'max_usd', message: explain(maxUsd, spent), partial: answer.reply };
    },
  };
}

/** The limit, less the run's own spending. */
export function leftForChildren({ maxUsd = DEFAULT_MAX_USD, totals }: RunLimit): number {
  return maxUsd - (totals.costUsd ?? 0) - (totals.unseenUsd ?? 0);
}

/** The most tokens that the reply can have; 0 if the call is not worth making. */
function affordable(question: Question, { inputUsd, usdPerOutputToken }: Bound, leftUsd: number): number {
  const tokens = Math.floor((leftUsd - inputUsd) / (usdPerOutputToken || Number.MIN_VALUE));
  return tokens >= Math.min(FEWEST_USEFUL_TOKENS, fullTokens(question)) ? Math.min(tokens, fullTokens(question)) : 0;
}

export function fullTokens({ model, maxTokens }: Question): number {
  return Math.min(maxTokens, modelFacts(model)?.maxOutput ?? maxTokens);
}

function explain(maxUsd: number, { costUsd, unseenUsd }: RunLimit['totals']): string {
  const unseen = unseenUsd ? `, and calls that were cut off may have cost $${unseenUsd.toFixed(4)} more` : '';
  const spent = `It has spent $${(costUsd ?? 0).toFixed(4)}${unseen}`;
  return `The run cannot go on within its limit of $${maxUsd}. ${spent}. Redrive it with a higher maxUsd.`;
}

export function unpriced({ model }: Question): Answer {
  const message = `This run has a dollar limit, but what it costs on ${model} is not known. Give the agent a "price", and enqueue the goal again.`;
  return { kind: 'rejected', reason: 'unknown_price', message };
}
