import { duration } from '../../base/figures.ts';
import type { Answer, Model } from '../../loop/model.ts';
import { probeOf } from '../../model/request.ts';
import { holdModel } from '../../store/limits/holds.ts';
import type { Store } from '../../store/store.ts';

const FAILURES_THAT_MAKE_AN_OUTAGE = 8;
const LONGEST_OUTAGE_HOLD_MS = 20_000;
// Whatever time a 429 states, a call goes out this often to see whether it still stands.
const LONGEST_HOLD_MS = 120_000;
const REFUSALS_IN_PLACE = 2;

interface RateLimitCounts {
  /** The run's 429s in a row: when the first and the last came, and for how long other runs got through meanwhile. */
  refused?: { since: number; at: number; times: number; ownMs: number };
}

type RateLimited = Answer & { kind: 'rate_limited' };

/** Whether the model answers the smallest request. */
type Probe = () => Promise<boolean>;

/** What this process has lately seen of one model. The times are those of the latest such answer. */
interface ModelHealth {
  repliedAt: number;
  /** A run got its first 429. */
  newlyRefusedAt: number;
  /** A run that had had a 429 got a reply, which shows a rate limit at work. */
  relievedAt: number;
  outage?: { failures: number; since: number };
}

/**
 * Decides whether the API is refusing the whole fleet or only one run. If the fleet, the model is held for every
 * worker: delaying only the failed steps would let new goals take their slots, until every run was open and none
 * could finish. If one run, the others go on, and that run fails in the end.
 */
export class Holds {
  readonly #store: Store;
  readonly #retryMs: number;
  readonly #health = new Map<string, ModelHealth>();

  constructor(store: Store, retryMs: number) {
    this.#store = store;
    this.#retryMs = retryMs;
  }

  around(model: Model, counts: RateLimitCounts): Model {
    return {
      ask: async (question, signal) => {
        const ask = (): Promise<Answer> => model.ask(question, signal);
        const isOpen = async (): Promise<boolean> =>
          (await model.ask(probeOf(question.model), signal)).kind === 'reply';
        const first = await ask();
        const isForbidden = first.kind === 'account_fault' && first.ofModel;
        const answer = isForbidden ? await askUnlessAllAreForbidden(first, ask, isOpen) : first;
        const health = this.#healthOf(question.model);
        if (answer.kind === 'rate_limited') return this.#judgeRateLimit(answer, health, counts, isOpen);
        if (answer.kind === 'transient') await this.#countFailure(question.model, answer.message, health);
        if (answer.kind !== 'reply') return answer;

        health.repliedAt = Date.now();
        health.outage = undefined;
        if (counts.refused) health.relievedAt = health.repliedAt;
        counts.refused = undefined;
        return answer;
      },
    };
  }

  async #judgeRateLimit(
    answer: RateLimited,
    health: ModelHealth,
    counts: RateLimitCounts,
    isOpen: Probe,
  ): Promise<Answer> {
    const { model, message } = answer;
    const now = Date.now();
    const forMs = Math.min(answer.forMs, LONGEST_HOLD_MS);
    const before = counts.refused ?? { since: now, at: now, times: 0, ownMs: 0 };
    if (!counts.refused) health.newlyRefusedAt = now;

    const othersGetThrough = health.repliedAt > Math.max(before.since, health.newlyRefusedAt);
    const isOwn = othersGetThrough && health.relievedAt < before.at;
    // No more than the wait that it was given counts, so that a pause or a long queue uses up none of the time.
    // Once another refused run has got through, what counted so far was a rate limit after all.
    const soFarMs = health.relievedAt < before.at ? before.ownMs : 0;
    const ownMs = soFarMs + (isOwn ? Math.min(now - before.at, waitAsideMs(forMs)) : 0);
    counts.refused = { since: before.since, at: now, times: before.times + 1, ownMs };
    // The others may have ended long ago, and the whole account be refused by now.
    if (isOwn && ownMs >= this.#retryMs && (await isOpen())) {
      const cause = `The API refused this run's request for ${duration(ownMs)}, while it answered those of other runs.`;
      return { kind: 'rejected', reason: 'request_rejected', message: `${cause} ${message}` };
    }

    if (!othersGetThrough) await holdModel(this.#store, { model, forMs, cause: message });
    if (!othersGetThrough && before.times < REFUSALS_IN_PLACE) return { ...answer, forMs };
    // At the head of its queue it would be the first to go after every hold, and might be the only one.
    return { kind: 'wait', reason: 'retry', message, forMs: waitAsideMs(forMs) };
  }

  async #countFailure(model: string, message: string, health: ModelHealth): Promise<void> {
    const { failures, since } = health.outage ?? { failures: 0, since: Date.now() };
    health.outage = { failures: failures + 1, since };
    if (failures + 1 < FAILURES_THAT_MAKE_AN_OUTAGE) return;
    const forMs = Math.min(Math.max(Math.ceil((Date.now() - since) / 2), 1000), LONGEST_OUTAGE_HOLD_MS);
    await holdModel(this.#store, { model, forMs, cause: `Every call fails. ${message}` });
  }

  #healthOf(model: string): ModelHealth {
    const health = this.#health.get(model) ?? { repliedAt: 0, newlyRefusedAt: 0, relievedAt: 0 };
    this.#health.set(model, health);
    return health;
  }
}

/** Longer than the hold, so that other runs are tried first. */
function waitAsideMs(holdMs: number): number {
  return Math.ceil(1.25 * holdMs + 250);
}

/** A 403 that the smallest request does not share is this run's own, as when a gateway's filter dislikes its text. */
async function askUnlessAllAreForbidden(refusal: Answer, ask: () => Promise<Answer>, isOpen: Probe): Promise<Answer> {
  if (!(await isOpen())) return refusal;
  // The account may have been put right just before the probe, or have failed again just after it.
  const again = await ask();
  if (again.kind !== 'account_fault' || !(await isOpen())) return again;
  const message = `The API refuses this run's request, and accepts others. ${again.message}`;
  return { kind: 'rejected', reason: 'request_rejected', message };
}
