import type { Notices } from '../../store/redis/notices.ts';
import { isCancelled } from '../../store/runs/decisions.ts';
import type { Store } from '../../store/store.ts';

/** Aborts a step whose run has been cancelled. This only hurries it: the step's next write would find out too. */
export class Interrupts {
  readonly #steps = new Map<string, { runId: string; controller: AbortController }>();

  constructor(store: Store, notices: Notices) {
    notices.listen('cancels', (claimId) => {
      if (claimId) return this.#steps.get(claimId)?.controller.abort();
      // The subscription is new, so a notice may have been missed.
      for (const { runId, controller } of this.#steps.values()) {
        isCancelled(store, runId).then(
          (cancelled) => cancelled && controller.abort(),
          () => {},
        );
      }
    });
  }

  async during<Result>(
    claimId: string,
    runId: string,
    controller: AbortController,
    work: () => Promise<Result>,
  ): Promise<Result> {
    this.#steps.set(claimId, { runId, controller });
    try {
      return await work();
    } finally {
      this.#steps.delete(claimId);
    }
  }
}
