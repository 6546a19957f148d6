import type { Answer, Model, Question } from '../../loop/model.ts';
import { chargedUsd, type Ledger, unseenUsd } from '../../loop/reply/spending.ts';
import { BATCH_DISCOUNT } from '../../model/batches.ts';
import { type Bound, boundCost } from '../../model/bound.ts';
import { priceAtDearest } from '../../model/cost.ts';
import { modelFacts } from '../../model/models.ts';
import { planPasses } from '../../model/server-passes.ts';

export const DEFAULT_MAX_USD = 10;
export const FEWEST_USEFUL_TOKENS = 16;

const AWAIT_ABANDONED: Answer = {
  kind: 'wait',
  reason: 'batch',
  message: 'What is left of its limit is set aside for the call that it left in a Message Batch.',
  forMs: 60_000,
};

export interface RunLimit {
  maxUsd: number;
  /** Neither its agent nor its goal set a limit, so it may run on a model with no known price. */
  byDefault: boolean;
  totals: Ledger;
  /** Calls that a dead worker may have made, and that have not been counted yet. */
  lostCalls: number;
  /** Is told what each of those may have cost. */
  onLost?(usd: number): void;
  /** What has been spent outside its own steps, or may have been: by its sub-agents, and by calls that it left in a batch. */
  elsewhereUsd: number;
  /** Some of that is only set aside, until such a batch ends. */
  hasAbandonedCall: boolean;
}

/** How a call travels: `batched` is one that is in a batch already, or has come back from one. */
export type Route = 'live' | 'batch' | 'batched';

/** The most that one call may use. */
interface Size {
  maxTokens: number;
  passes?: Question['passes'];
}

/**
 * Keeps one run under its dollar limit: a call is made only if its worst case fits, with `max_tokens` lowered to
 * what is left. What may have been billed but was never reported counts against the limit as `unseenUsd`.
 */
export function withRunLimit(model: Model, limit: RunLimit, routeOf: (question: Question) => Route): Model {
  const { totals } = limit;
  // An earlier version kept no figure for a run whose cost is unknown.
  if (totals.costUsd === null) totals.assumedUsd ??= priceAtDearest(totals.usage);

  return {
    async ask(question, signal) {
      const live = boundCost(question);
      if (live.isAssumed && !limit.byDefault) return unpriced(question);
      countLostCalls(limit, question, live);

      const route = routeOf(question);
      const bound = route === 'live' ? live : atBatchPrice(live);
      const size = sizeCall(question, bound, totals, leftUsd(limit));
      const isShortened = (size?.maxTokens ?? 0) < fullTokens(question);
      const refusal = (partialUsd = 0): Answer & { kind: 'rejected' } => refuse(limit, question, bound, partialUsd);
      // A call that is in a batch already has been paid for, so its answer must be taken whatever is left.
      if (route !== 'batched' && isShortened && limit.hasAbandonedCall) return AWAIT_ABANDONED;
      if (route !== 'batched' && !size) return refusal();

      const answer = await model.ask(Object.assign({}, question, size, { isShortened }), signal);
      if (answer.kind === 'reply') {
        totals.passesUsd = undefined;
        const cutByLimit = answer.reply.stopReason === 'max_tokens' && isShortened;
        return cutByLimit ? { ...refusal(chargedUsd(answer.reply)), partial: answer.reply } : answer;
      }
      countUnseen(totals, unseenUsd(answer));
      // Twice as much, since each attempt that is cut has been paid for in vain.
      if (answer.neededUsd) totals.passesUsd = 2 * answer.neededUsd;
      return answer === TOO_SHORT ? refusal() : answer;
    },
  };
}

/** What the caps answer for a call that the run's limit has made too short to be worth a batch. */
export const TOO_SHORT: Answer = { kind: 'rejected', reason: 'max_usd', message: "The run's dollar limit is spent." };

/** The limit, less the run's own spending. */
export function leftForChildren({ maxUsd, totals }: RunLimit): number {
  return maxUsd - chargedUsd(totals) - (totals.unseenUsd ?? 0);
}

function leftUsd(limit: RunLimit): number {
  return leftForChildren(limit) - limit.elsewhereUsd;
}

function countLostCalls(limit: RunLimit, question: Question, bound: Bound): void {
  for (; limit.lostCalls > 0; limit.lostCalls -= 1) {
    const size = sizeCall(question, bound, limit.totals, leftUsd(limit));
    const usd = size ? worstUsd(size, bound) : 0;
    countUnseen(limit.totals, usd);
    limit.onLost?.(usd);
  }
}

function countUnseen(totals: Ledger, usd: number): void {
  if (usd > 0) totals.unseenUsd = (totals.unseenUsd ?? 0) + usd;
}

export function atBatchPrice(bound: Bound): Bound {
  const { inputUsd, usdPerOutputToken } = bound;
  return { ...bound, inputUsd: inputUsd * BATCH_DISCOUNT, usdPerOutputToken: usdPerOutputToken * BATCH_DISCOUNT };
}

/** The largest call that `usd` pays for. Nothing, if that is not worth making. */
function sizeCall(question: Question, bound: Bound, { passesUsd = 0 }: Ledger, usd: number): Size | undefined {
  const full = fullTokens(question);
  const plan = planPasses(question, bound);
  const leastUsd = plan ? Math.max(plan.oneUsd, passesUsd) : 0;
  const spareUsd = usd - bound.inputUsd - leastUsd;
  // Where money is short, the reply and the server tools' further uses share it.
  const replyUsd = plan ? spareUsd / 2 : spareUsd;
  const maxTokens = Math.min(Math.floor(replyUsd / (bound.usdPerOutputToken || Number.MIN_VALUE)), full);
  if (maxTokens < Math.min(FEWEST_USEFUL_TOKENS, full)) return undefined;
  if (!plan) return { maxTokens };
  const affordableUsd = usd - worstUsd({ maxTokens }, bound);
  return { maxTokens, passes: { leastUsd, budgetUsd: Math.min(Math.max(plan.allUsd, leastUsd), affordableUsd) } };
}

function worstUsd({ maxTokens, passes }: Size, bound: Bound): number {
  return bound.inputUsd + maxTokens * bound.usdPerOutputToken + (passes?.budgetUsd ?? 0);
}

export function fullTokens({ model, maxTokens }: Question): number {
  return Math.min(maxTokens, modelFacts(model)?.maxOutput ?? maxTokens);
}

/** `partialUsd` is the cost of a reply that the run's totals do not hold yet. */
function refuse(limit: RunLimit, question: Question, bound: Bound, partialUsd: number): Answer & { kind: 'rejected' } {
  const { maxUsd, totals } = limit;
  const spentUsd = chargedUsd(totals) + limit.elsewhereUsd + partialUsd;
  const full = sizeCall(question, bound, totals, Number.POSITIVE_INFINITY) as Size;
  const replyUsd = full.maxTokens * bound.usdPerOutputToken;
  // A call with server tools is given its full reply only out of half of what is spare.
  const callUsd = worstUsd(full, bound) + (full.passes ? replyUsd : 0);
  const enoughUsd = Math.floor((spentUsd + (totals.unseenUsd ?? 0) + callUsd) * 100 + 1) / 100;

  const unseen = totals.unseenUsd
    ? `, and calls that were cut off may have cost $${totals.unseenUsd.toFixed(4)} more`
    : '';
  const sentences = [
    `The run cannot go on within its limit of $${maxUsd}.`,
    `It has spent ${totals.costUsd === null ? 'up to ' : ''}$${spentUsd.toFixed(4)}${unseen}.`,
    bound.isAssumed &&
      `The price of ${question.model} is not known, so the dearest is assumed until its agent has a "price".`,
    bound.inputTokens === bound.facts.contextWindow &&
      'Its input is taken as a full context window, as a linked PDF is.',
    `Redrive it with a higher maxUsd: $${enoughUsd.toFixed(2)} would cover its next call.`,
  ];
  return { kind: 'rejected', reason: 'max_usd', message: sentences.filter(Boolean).join(' ') };
}

export function unpriced({ model }: Question): Answer {
  const message = `This run has a dollar limit, but what it costs on ${model} is not known. Give the agent a "price", and enqueue the goal again.`;
  return { kind: 'rejected', reason: 'unknown_price', message };
}
