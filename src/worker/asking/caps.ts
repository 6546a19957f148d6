import { randomBytes } from 'node:crypto';
import type { Answer, Model, Question } from '../../loop/model.ts';
import { billedFor, chargedUsd, unseenUsd } from '../../loop/reply/spending.ts';
import { BATCH_DISCOUNT } from '../../model/batches.ts';
import { type Bound, boundCost, mayUseServerTools } from '../../model/bound.ts';
import { priceInBatch } from '../../model/cost.ts';
import {
  backlogCap,
  type Cap,
  dailyCap,
  isTreeCap,
  reserve,
  type Settlement,
  settleCall,
} from '../../store/limits/caps.ts';
import type { Claimed } from '../../store/runs/claim.ts';
import type { Shared } from '../shared.ts';
import type { Batching } from './batching.ts';
import { atBatchPrice, fullTokens, TOO_SHORT, unpriced } from './run-limit.ts';
import { sizeReply, unlessCutShort } from './sizing.ts';

interface ForecastCounts {
  /** The tokens of the prefix that the agent's runs share, from which a backlog forecasts its cost in batches. */
  sharedTokens?: number;
}

/** Keeps a run's calls under the caps that it shares with other runs: reserve the worst case, call, settle. */
export function withCaps(
  model: Model,
  { claimed, agent, batching }: { claimed: Claimed; agent: { name: string }; batching: Batching },
  shared: Shared,
): Model {
  const { store, memory } = shared;
  const { claim, backlog, counts } = claimed;
  const caps = capsOver(claimed, shared);
  const group = backlog ? backlogCap(backlog.name).key : `agent:${agent.name}`;

  return {
    async ask(question, signal) {
      const bound = boundCost(question);
      if (bound.isAssumed && !caps.every(({ byDefault }) => byDefault)) return unpriced(question);
      if (signal.aborted) return { kind: 'interrupted' };
      const inBatch = batching.routeOf(question) === 'batch';
      const size = await memory.replySize(group);
      // A reply that the run's limit cuts ends the run, and in a batch it would first be waited for, perhaps for hours.
      if (inBatch && question.isShortened && size && fullTokens(question) < size.meanTokens) return TOO_SHORT;

      const { inputUsd, usdPerOutputToken: usdPerToken } = inBatch ? atBatchPrice(bound) : bound;
      const id = randomBytes(12).toString('base64url');
      const length = sizeReply(question, size, counts, { isRow: backlog !== undefined });
      const wanted = { id, caps, inputUsd, usdPerToken, passes: question.passes, ...length };
      const reserved = await reserve(store, claim, wanted);
      if (reserved.kind === 'in_use') return waitForCalls(inBatch ? 5000 : 300);
      if (reserved.kind === 'spent') return waitForMoney(reserved, question);
      // A reservation that a fail-over lost would let its money be spent twice.
      if (!(await store.isConfirmed(claim.connection))) {
        await settleCall(store, id, { spentUsd: 0 });
        return { kind: 'interrupted' };
      }

      const passes = question.passes && { ...question.passes, budgetUsd: reserved.passesUsd };
      const sized = { ...question, maxTokens: reserved.maxTokens, passes };
      if (inBatch) return batching.pool(id, sized);
      const answer = await model.ask(sized, signal);
      await settleCall(store, id, settlementOf(answer, sized, bound, group, counts));
      return unlessCutShort(answer, sized.maxTokens, question, counts);
    },
  };
}

/** Every cap that a run's calls count against. */
function capsOver(claimed: Claimed, { dailyUsd }: Shared): Cap[] {
  return [...familyCaps(claimed), dailyCap(dailyUsd)];
}

export function isCapped(claimed: Claimed, shared: Shared): boolean {
  return capsOver(claimed, shared).some(({ limitUsd }) => limitUsd !== Infinity);
}

/** The caps that a run passes on to its sub-agents. Their limits are stored in Redis. */
export function familyCaps({ caps, backlog }: Claimed): Cap[] {
  return backlog ? [backlogCap(backlog.name)] : caps;
}

function settlementOf(
  answer: Answer,
  question: Question,
  bound: Bound,
  group: string,
  counts: ForecastCounts,
): Settlement {
  const spentUsd = chargedUsd(billedFor(answer));
  if (answer.kind !== 'reply') return { spentUsd, lostUsd: unseenUsd(answer) };

  const { usage, costUsd, ms, stopReason } = answer.reply;
  // All that a first call can find in the cache is the prefix that the agent's runs share.
  counts.sharedTokens ??= usage.cache_read_input_tokens;
  const batchUsd = (cached: { written?: number; read?: number }): number => {
    if (mayUseServerTools(question)) return spentUsd;
    return (costUsd === null ? spentUsd : priceInBatch(usage, question, cached)) * BATCH_DISCOUNT;
  };
  const { inputUsd, usdPerOutputToken: usdPerToken } = bound;
  const showsSize = stopReason !== 'max_tokens' && usage.output_tokens > 0;
  return {
    spentUsd,
    reply: showsSize ? { group, tokens: usage.output_tokens, inputUsd, usdPerToken } : undefined,
    live: {
      ms,
      coldBatchUsd: batchUsd({ written: counts.sharedTokens }),
      warmBatchUsd: batchUsd({ read: counts.sharedTokens }),
    },
  };
}

function waitForCalls(aboutMs: number): Answer {
  const message = 'What is left of the cap is set aside for calls in flight.';
  return { kind: 'wait', reason: 'cap_in_use', message, forMs: Math.ceil(aboutMs * (0.5 + Math.random())) };
}

function waitForMoney({ cap, endMs }: { cap: Cap; endMs?: number }, question: Question): Answer {
  const { inputUsd, usdPerOutputToken } = boundCost(question);
  const callUsd = inputUsd + fullTokens(question) * usdPerOutputToken + (question.passes?.budgetUsd ?? 0);
  const enough = `$${(Math.ceil(callUsd * 100) / 100).toFixed(2)} more would cover the next call.`;
  if (isTreeCap(cap))
    return { kind: 'rejected', reason: 'max_usd', message: `Its parent's dollar limit is spent. ${enough}` };

  if (endMs === undefined) {
    const message = `The backlog's cap is spent. ${enough} To go on: stepherd backlog resume ${cap.key.split(':')[1]} --max-usd N`;
    return { kind: 'wait', reason: 'budget', message };
  }
  const message = `The fleet's daily cap is spent. ${enough} The run goes on at midnight UTC, or when STEPHERD_DAILY_USD is raised.`;
  return { kind: 'wait', reason: 'budget', message, forMs: Math.max(endMs - Date.now(), 0) + 1000 };
}
