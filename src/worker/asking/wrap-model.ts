import type { Agent } from '../../agent/agent.ts';
import type { Model } from '../../loop/model.ts';
import type { Claimed } from '../../store/runs/claim.ts';
import type { Shared } from '../shared.ts';
import type { Batching } from './batching.ts';
import { isCapped, withCaps } from './caps.ts';
import { withPdfsCounted } from './counting.ts';
import { type RunLimit, withRunLimit } from './run-limit.ts';

interface Asker {
  claimed: Claimed;
  agent: Agent;
  limit: RunLimit;
  batching: Batching;
}

/** The layers through which a step's question passes, innermost first. `model` already has tracing and holds. */
export function wrapModel(model: Model, asker: Asker, shared: Shared): Model {
  const { claimed, agent, limit, batching } = asker;
  const { store, meter, warmer, pacer } = shared;
  const hasCaps = isCapped(claimed, shared);
  const live = warmer.warming(pacer.pacing(model, claimed, agent.name));
  const confirmed: Model = {
    // A claim that a fail-over lost would leave its call uncounted.
    ask: async (question, signal) =>
      (await store.isConfirmed(claimed.claim.connection)) ? live.ask(question, signal) : { kind: 'interrupted' },
  };
  const capped = hasCaps ? blamingOwnModel(batching.answering(withCaps(live, asker, shared)), claimed) : confirmed;
  const metered = meter.watching(capped, agent.name, { isCapped: hasCaps });
  const limited = withRunLimit(metered, limit, (question) => batching.routeOf(question));
  return withPdfsCounted(limited, shared.model.pdfCounter);
}

/** A model that only a backlog has chosen fails that backlog's rows, and does not hold up its agent's other runs. */
function blamingOwnModel(model: Model, { backlog }: Claimed): Model {
  return {
    async ask(question, signal) {
      const answer = await model.ask(question, signal);
      const isOwn = answer.kind === 'account_fault' && answer.ofModel && answer.model === backlog?.model;
      return isOwn ? { kind: 'rejected', reason: 'request_rejected', message: answer.message } : answer;
    },
  };
}
