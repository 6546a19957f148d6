/**
 * Keeps the runs of a group in the order in which one process asks for them. Each goal is sent at once, and names the one
 * before it, and Redis refuses it as early if that one has not been made. Only then does it wait, and go again.
 */

/** The run that must be there first, as made by that very request. */
export interface Predecessor {
  id: string;
  uid: string;
}

export const EARLY = 'early';

interface Turn extends Predecessor {
  /** Resolves once this goal and all before it have been stored, and rejects if one could not be. */
  passed: Promise<unknown>;
}

export class Turns {
  /** The last goal of each group that is still on its way. */
  readonly #last = new Map<string, Turn>();

  /** If an earlier goal that was still on its way fails, so does this one: sent again, it would else come second. */
  take<Outcome>(
    group: string,
    self: Predecessor,
    send: (after?: Predecessor) => Promise<Outcome | typeof EARLY>,
  ): Promise<Outcome> {
    const before = this.#last.get(group);
    const outcome = send(before).then((first) => (first === EARLY ? before?.passed.then(() => send()) : first));
    const turn = { ...self, passed: Promise.all([before?.passed, outcome]).then(() => {}) };
    this.#last.set(group, turn);
    const forget = (): void => {
      if (this.#last.get(group) === turn) this.#last.delete(group);
    };
    turn.passed.then(forget, forget);
    return outcome as Promise<Outcome>;
  }
}
