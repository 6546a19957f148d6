import { randomBytes } from 'node:crypto';
import type { Agent } from '../../agent/agent.ts';
import type { Answer, Model, Question } from '../../loop/model.ts';
import type { Counts } from '../../loop/ports.ts';
import { BATCH_DISCOUNT } from '../../model/batches.ts';
import { type Bound, boundCost } from '../../model/bound.ts';
import { priceInBatch } from '../../model/cost.ts';
import { requestBody } from '../../model/request.ts';
import { poolRequest } from '../../store/backlogs/batches.ts';
import { backlogScope } from '../../store/backlogs/record.ts';
import type { Cap } from '../../store/caps.ts';
import { dayScope, reserve, type Settlement, settleCall } from '../../store/caps.ts';
import type { Claimed } from '../../store/claim.ts';
import type { Store } from '../../store/store.ts';
import { fullTokens, unpriced } from './run-limit.ts';

interface Scope {
  store: Store;
  claimed: Claimed;
  agent: Agent;
  dailyUsd?: number;
}

const IN_BATCH: Answer = { kind: 'wait', reason: 'batch', message: 'Its call is in a Message Batch.' };

/**
 * Keeps a run's calls under the caps that it shares with other runs: reserve the worst case, call, settle. In
 * batch mode the call is pooled and the answer is "wait"; the step then runs again, and finds the reply here.
 */
export function withCaps(model: Model, { store, claimed, agent, dailyUsd }: Scope): Model {
  const { claim, backlog, counts } = claimed;
  const caps = capsOf(claimed);
  if (dailyUsd !== undefined) caps.push({ scope: dayScope(), limitUsd: dailyUsd });
  if (caps.length === 0) return model;
  const group = backlog ? backlogScope(backlog.name) : `agent:${agent.name}`;
  // A backlog's own choice of model must not hold up its agent's other runs.
  const blame = (answer: Answer): Answer =>
    answer.kind === 'account_fault' && answer.ofModel && answer.model === backlog?.model
      ? { kind: 'rejected', reason: 'request_rejected', message: answer.message }
      : answer;

  return {
    async ask(question, signal) {
      const { batched } = claimed;
      if (batched && !batched.answer) return IN_BATCH;
      if (batched?.answer) {
        claimed.batched = undefined;
        return unlessCutShort(blame(batched.answer), batched.maxTokens, question, counts);
      }

      const bound = boundCost(question);
      if (!bound) return caps.every(({ byDefault }) => byDefault) ? model.ask(question, signal) : unpriced(question);
      if (signal.aborted) return { kind: 'interrupted' };
      const discount = backlog?.inBatch ? BATCH_DISCOUNT : 1;
      const id = randomBytes(12).toString('base64url');
      const reserved = await reserve(store, claim, {
        ...{ id, caps, group },
        inputUsd: bound.inputUsd * discount,
        usdPerToken: bound.usdPerOutputToken * discount,
        fullTokens: fullTokens(question),
        alwaysSized: backlog !== undefined,
        cutAt: counts.cutAt,
      });
      if (reserved.kind === 'in_use') return waitForCalls(backlog?.inBatch ? 5000 : 300);
      if (reserved.kind === 'spent') return waitForMoney(reserved.scope);

      const sized = { ...question, maxTokens: reserved.maxTokens };
      if (backlog?.inBatch) {
        const frozen = { version: question.prompt.version, model: question.model, effort: question.effort };
        const body = requestBody(sized, { inBatch: true });
        await poolRequest(store, claim, { id, backlog: backlog.name, body, maxTokens: sized.maxTokens, frozen });
        claimed.batched = { maxTokens: sized.maxTokens };
        return IN_BATCH;
      }

      const answer = await model.ask(sized, signal);
      await settleCall(store, id, settlementOf(answer, sized, bound, group, counts));
      return unlessCutShort(blame(answer), sized.maxTokens, question, counts);
    },
  };
}

/** Those that a run passes on to its children. */
export function capsOf({ caps, backlog }: Claimed): Cap[] {
  return backlog ? [{ scope: backlogScope(backlog.name) }] : [...caps];
}

/** A reply that our own sizing cut is asked for again in full, and uses no attempt. */
function unlessCutShort(answer: Answer, asked: number, question: Question, counts: Counts): Answer {
  if (answer.kind !== 'reply' || answer.reply.stopReason !== 'max_tokens' || asked >= fullTokens(question))
    return answer;
  counts.cutAt = asked;
  return { kind: 'continue', partial: answer.reply };
}

function settlementOf(answer: Answer, question: Question, bound: Bound, group: string, counts: Counts): Settlement {
  if (answer.kind !== 'reply') {
    const unreported = Math.min(answer.unreportedTokens ?? 0, question.maxTokens) * bound.usdPerOutputToken;
    // A request that we aborted may have been read, and billed, before any of its answer came.
    const unanswered = answer.kind === 'interrupted' && !answer.partial ? bound.inputUsd : 0;
    return { spentUsd: answer.partial?.costUsd ?? 0, lostUsd: unreported + unanswered };
  }

  const { usage, costUsd, ms, stopReason } = answer.reply;
  // All that a first call can find in the cache is the prefix that the agent's runs share.
  counts.sharedTokens ??= usage.cache_read_input_tokens;
  const { inputUsd, usdPerOutputToken: usdPerToken } = bound;
  return {
    spentUsd: costUsd ?? 0,
    reply: stopReason === 'max_tokens' ? undefined : { group, tokens: usage.output_tokens, inputUsd, usdPerToken },
    live: {
      ms,
      coldBatchUsd: priceInBatch(usage, question, { written: counts.sharedTokens }) * BATCH_DISCOUNT,
      warmBatchUsd: priceInBatch(usage, question, { read: counts.sharedTokens }) * BATCH_DISCOUNT,
    },
  };
}

function waitForCalls(aboutMs: number): Answer {
  const message = 'What is left of the cap is set aside for calls in flight.';
  return { kind: 'wait', reason: 'cap_in_use', message, forMs: Math.ceil(aboutMs * (0.5 + Math.random())) };
}

function waitForMoney(scope: string): Answer {
  const [kind, name] = scope.split(':');
  if (kind === 'children')
    return { kind: 'rejected', reason: 'max_usd', message: "Its parent's dollar limit is spent." };
  if (kind === 'backlog') {
    return {
      kind: 'wait',
      reason: 'budget',
      message: `The backlog's cap is spent. To go on: stepherd backlog resume ${name} --max-usd N`,
    };
  }
  const message =
    "The fleet's daily cap is spent. The run goes on at midnight UTC, or when STEPHERD_DAILY_USD is raised.";
  return {
    kind: 'wait',
    reason: 'budget',
    message,
    forMs: Math.max(Date.parse(name as string) + 24 * 3_600_000 - Date.now(), 0) + 1000,
  };
}
