import type { Model } from '../../loop/model.ts';
import { holdModel } from '../../store/fleet.ts';
import type { Store } from '../../store/store.ts';

const FAILURES_THAT_MAKE_AN_OUTAGE = 8;
const LONGEST_OUTAGE_HOLD_MS = 20_000;

/**
 * Holds a model for the whole fleet after a 429, or when every call fails. Delaying only the failed steps would
 * let new goals take their slots, until every run was open and none could finish.
 */
export function withHolds(model: Model, store: Store): Model {
  const outages = new Map<string, { failures: number; since: number }>();
  return {
    async ask(question, signal) {
      const answer = await model.ask(question, signal);
      if (answer.kind === 'reply') outages.delete(question.model);
      if (answer.kind === 'rate_limited') await holdModel(store, question.model, answer.forMs, answer.message);
      if (answer.kind !== 'transient') return answer;

      const { failures, since } = outages.get(question.model) ?? { failures: 0, since: Date.now() };
      outages.set(question.model, { failures: failures + 1, since });
      if (failures + 1 >= FAILURES_THAT_MAKE_AN_OUTAGE) {
        const forMs = Math.min(Math.max(Math.ceil((Date.now() - since) / 2), 1000), LONGEST_OUTAGE_HOLD_MS);
        await holdModel(store, question.model, forMs, `Every call fails. ${answer.message}`);
      }
      return answer;
    },
  };
}
