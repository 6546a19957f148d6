import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer, Model, Question, ResponseHeaders } from '../../loop/model.ts';
import { billedFor } from '../../loop/reply/spending.ts';
import { attempt } from '../../loop/user-code/attempt.ts';
import { LoadEstimator, loadOf, readRateLimits } from '../../model/rate-limits.ts';
import type { Load } from '../../run/load.ts';
import { book, type Caller, observe, settleLoad, type Ticket } from '../../store/limits/pacing.ts';
import type { Claimed } from '../../store/runs/claim.ts';
import type { Store } from '../../store/store.ts';

const PATIENCE_MS = 1000;
const PATIENCE_PER_RANK_MS = 500;
// The agent's queue is closed meanwhile, to more urgent steps too.
const LONGEST_HAND_BACK_MS = 2000;
const SCOUT_MS = 500;
const NOTHING: Load = [0, 0, 0];

/** What this process knows of one model. */
interface Lane {
  /** Some response has had rate-limit headers. Until one has, Redis is not asked. */
  limited: boolean;
  /** Until the first response. */
  scouting?: { followers: number; over: Promise<void>; end(): void };
  estimators: Map<string, LoadEstimator>;
}

interface Call {
  question: Question;
  signal: AbortSignal;
  lane: Lane;
  estimator: LoadEstimator;
}

/** Spaces the fleet's calls so that together they use each model's rate limits, and stay within them. */
export class Pacer {
  readonly #store: Store;
  readonly #lanes = new Map<string, Lane>();

  constructor(store: Store) {
    this.#store = store;
  }

  pacing(model: Model, claimed: Claimed, agent: string): Model {
    return {
      ask: async (question, signal) => {
        const lane = this.#lane(question.model);
        const estimator = lane.estimators.get(agent) ?? new LoadEstimator();
        lane.estimators.set(agent, estimator);
        const call: Call = { question, signal, lane, estimator };
        if (lane.scouting) await followScout(lane.scouting, signal);
        if (signal.aborted) return handBack(question, 1);
        return lane.limited ? this.#askInTurn(model, call, callerOf(claimed)) : this.#ask(model, call);
      },
    };
  }

  async #askInTurn(model: Model, call: Call, caller: Caller): Promise<Answer> {
    const { question, signal, estimator } = call;
    const load = estimator.estimate(question);
    const { waitMs, ticket } = await book(this.#store, { model: question.model, load, caller });
    // It comes back before its turn, so that the buckets are never left unused.
    if (!ticket)
      return handBack(question, Math.min(waitMs - caller.patienceMs + PATIENCE_MS / 2, LONGEST_HAND_BACK_MS));

    if (waitMs > 0) await sleep(waitMs, undefined, { signal }).catch(() => {});
    if (!signal.aborted) return this.#ask(model, call, load, ticket);
    await settleLoad(this.#store, { model: question.model, call: { load, used: NOTHING, ticket, observed: false } });
    return handBack(question, 1);
  }

  async #ask(model: Model, { question, signal, lane, estimator }: Call, load?: Load, ticket?: Ticket): Promise<Answer> {
    let observed: Promise<void> | undefined;
    const onHeaders = (headers: ResponseHeaders, status?: number): void => {
      question.onHeaders?.(headers, status);
      const limits = readRateLimits(headers);
      if (!limits) {
        lane.scouting?.end();
        return;
      }
      load ??= estimator.estimate(question);
      observed = observe(this.#store, {
        model: question.model,
        call: { limits, load, ticket, refused: status === 429 },
      })
        .catch(this.#warn)
        .then(() => {
          lane.limited = true;
          lane.scouting?.end();
        });
    };

    const answer = await model.ask(Object.assign({}, question, { onHeaders }), signal);
    if (!observed) lane.scouting?.end();
    if (!load) return answer;

    if (answer.kind === 'reply') estimator.learn(question, answer.reply.usage);
    const spent = billedFor(answer);
    const used: Load = spent ? loadOf(spent.usage) : answer.kind === 'rate_limited' ? NOTHING : [1, 0, 0];
    // Not awaited: nothing may come between a reply that has been paid for and its being saved.
    settleLoad(this.#store, {
      model: question.model,
      call: { load, used, ticket, observed: observed !== undefined },
    }).catch(this.#warn);
    return answer;
  }

  #lane(model: string): Lane {
    const known = this.#lanes.get(model);
    if (known) return known;
    const lane: Lane = { limited: false, estimators: new Map() };
    let end = (): void => {};
    const over = new Promise<void>((resolve) => {
      end = () => {
        lane.scouting = undefined;
        resolve();
      };
    });
    lane.scouting = { followers: 0, over, end };
    this.#lanes.set(model, lane);
    return lane;
  }

  readonly #warn = (error: Error): void => {
    if (this.#store.isOpen) this.#store.logger.warn({ cause: error.message }, 'Could not update the rate limits');
  };
}

/** The first call goes alone, to learn the limits. While its answer is late, the number let through doubles. */
async function followScout(scouting: NonNullable<Lane['scouting']>, signal: AbortSignal): Promise<void> {
  scouting.followers += 1;
  if (scouting.followers > 1) await attempt(() => scouting.over, SCOUT_MS * Math.log2(scouting.followers), signal);
}

/** Ranks a call as the queue would. A higher rank may book further ahead, so it finds room that lower ones cannot. */
function callerOf({ claim, backlog, totals }: Claimed): Caller {
  const rank = (backlog ? 0 : 2) + (totals.steps > 0 ? 1 : 0);
  return { uid: claim.uid, rank, patienceMs: PATIENCE_MS + rank * PATIENCE_PER_RANK_MS };
}

/** Returns the step to its queue. An interrupted wait ends so too, as a cap would count `interrupted` as billed. */
function handBack({ model }: Question, forMs: number): Answer {
  return { kind: 'rate_limited', paced: true, model, forMs, message: "The model's rate limit is in use." };
}
