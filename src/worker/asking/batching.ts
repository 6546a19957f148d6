import type { Answer, Model, Question } from '../../loop/model.ts';
import { mayUseServerTools } from '../../model/bound.ts';
import { requestBody } from '../../model/request.ts';
import { poolRequest } from '../../store/backlogs/batches.ts';
import type { Claimed } from '../../store/runs/claim.ts';
import type { Store } from '../../store/store.ts';
import type { Route } from './run-limit.ts';
import { unlessCutShort } from './sizing.ts';

const IN_BATCH: Answer = { kind: 'wait', reason: 'batch', message: 'Its call is in a Message Batch.' };

/** One step's side of Message Batches. Its call is pooled and the answer is "wait"; a later step finds the reply here. */
export class Batching {
  readonly #store: Store;
  readonly #claimed: Claimed;
  #call: Claimed['batched'];

  constructor(store: Store, claimed: Claimed) {
    this.#store = store;
    this.#claimed = claimed;
    this.#call = claimed.batched;
  }

  /** The step has taken its answer and pooled no other call, so the commit may forget the request. */
  get hasLeftBatch(): boolean {
    return this.#claimed.batched !== undefined && !this.#call;
  }

  /** A call that may use server tools always goes live, since only a stream can be cut before it passes a limit. */
  routeOf(question: Question): Route {
    if (this.#call) return 'batched';
    return this.#claimed.backlog?.inBatch && !mayUseServerTools(question) ? 'batch' : 'live';
  }

  /** Answers for a call that is in a batch, or has come back from one. Any other goes on to `model`. */
  answering(model: Model): Model {
    return {
      ask: async (question, signal) => {
        if (!this.#call) return model.ask(question, signal);
        const { answer, maxTokens } = this.#call;
        if (!answer) return IN_BATCH;
        this.#call = undefined;
        return unlessCutShort(answer, maxTokens, question, this.#claimed.counts);
      },
    };
  }

  /** The request takes the id of its reservation, which the batch's result then settles. */
  async pool(reservationId: string, question: Question): Promise<Answer> {
    const { prompt, model, effort, maxTokens } = question;
    const body = requestBody(question, { inBatch: true });
    const frozen = { version: prompt.version, model, effort };
    await poolRequest(this.#store, this.#claimed.claim, { id: reservationId, body, maxTokens, frozen });
    this.#call = { maxTokens };
    return IN_BATCH;
  }
}
