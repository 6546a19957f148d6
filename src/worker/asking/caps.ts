import { randomBytes } from 'node:crypto';
import type { Agent } from '../../agent/agent.ts';
import type { Answer, Model, Question } from '../../loop/model.ts';
import type { Counts } from '../../loop/ports.ts';
import { billedFor, chargedUsd, unseenUsd } from '../../loop/reply/spending.ts';
import { BATCH_DISCOUNT } from '../../model/batches.ts';
import { type Bound, boundCost, mayUseServerTools } from '../../model/bound.ts';
import { priceInBatch } from '../../model/cost.ts';
import { requestBody } from '../../model/request.ts';
import { poolRequest } from '../../store/backlogs/batches.ts';
import { backlogScope } from '../../store/backlogs/record.ts';
import type { Cap } from '../../store/limits/caps.ts';
import { dayScope, reserve, type Settlement, settleCall } from '../../store/limits/caps.ts';
import type { Claimed } from '../../store/runs/claim.ts';
import type { Store } from '../../store/store.ts';
import { atBatchPrice, fullTokens, type Route, TOO_SHORT, unpriced } from './run-limit.ts';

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
  // A claim that a fail-over lost would leave its call uncounted, and a lost reservation would let its money be spent twice.
  const isConfirmed = async (): Promise<boolean> =>
    (await store.durability?.mayWrite(claim.connection, { once: false })) ?? true;
  if (!isCapped(claimed, dailyUsd)) {
    return {
      ask: async (question, signal) => ((await isConfirmed()) ? model.ask(question, signal) : { kind: 'interrupted' }),
    };
  }
  // A call in a batch may still be under way when a daily cap is set, so the day is reserved in even with none.
  const today: Cap =
    dailyUsd === undefined
      ? { scope: dayScope(), unlimited: true, byDefault: true }
      : { scope: dayScope(), limitUsd: dailyUsd };
  const caps = [...capsOf(claimed), today];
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
      if (bound.isAssumed && !caps.every(({ byDefault }) => byDefault)) return unpriced(question);
      if (signal.aborted) return { kind: 'interrupted' };
      const inBatch = routeOf(claimed, question) === 'batch';
      const { inputUsd, usdPerOutputToken: usdPerToken } = inBatch ? atBatchPrice(bound) : bound;
      const id = randomBytes(12).toString('base64url');
      const reserved = await reserve(store, claim, {
        ...{ id, caps, group, inputUsd, usdPerToken },
        fullTokens: fullTokens(question),
        passes: question.passes,
        // A reply that the run's limit cuts ends the run, and in a batch it would first be waited for, perhaps for hours.
        needsMeanLength: inBatch && question.isShortened === true,
        alwaysSized: backlog !== undefined,
        cutAt: counts.cutAt,
      });
      if (reserved.kind === 'too_short') return TOO_SHORT;
      if (reserved.kind === 'in_use') return waitForCalls(inBatch ? 5000 : 300);
      if (reserved.kind === 'spent') return waitForMoney(reserved.scope, question);
      if (!(await isConfirmed())) {
        await settleCall(store, id, { spentUsd: 0 });
        return { kind: 'interrupted' };
      }

      const passes = question.passes && { ...question.passes, budgetUsd: reserved.passesUsd };
      const sized = { ...question, maxTokens: reserved.maxTokens, passes };
      if (backlog && inBatch) {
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

export function isCapped({ caps, backlog }: Claimed, dailyUsd: number | undefined): boolean {
  return dailyUsd !== undefined || backlog !== undefined || caps.length > 0;
}

/** A call that may use server tools always goes live, since only a stream can be cut before it passes a limit. */
export function routeOf({ backlog, batched }: Claimed, question: Question): Route {
  if (batched) return 'batched';
  return backlog?.inBatch && !mayUseServerTools(question) ? 'batch' : 'live';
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

function waitForMoney(scope: string, question: Question): Answer {
  const { inputUsd, usdPerOutputToken } = boundCost(question);
  const callUsd = inputUsd + fullTokens(question) * usdPerOutputToken + (question.passes?.budgetUsd ?? 0);
  const enough = `$${(Math.ceil(callUsd * 100) / 100).toFixed(2)} more would cover the next call.`;
  const [kind, name] = scope.split(':');
  if (kind === 'children')
    return { kind: 'rejected', reason: 'max_usd', message: `Its parent's dollar limit is spent. ${enough}` };
  if (kind === 'backlog') {
    return {
      kind: 'wait',
      reason: 'budget',
      message: `The backlog's cap is spent. ${enough} To go on: stepherd backlog resume ${name} --max-usd N`,
    };
  }
  const message = `The fleet's daily cap is spent. ${enough} The run goes on at midnight UTC, or when STEPHERD_DAILY_USD is raised.`;
  return {
    kind: 'wait',
    reason: 'budget',
    message,
    forMs: Math.max(Date.parse(name as string) + 24 * 3_600_000 - Date.now(), 0) + 1000,
  };
}
