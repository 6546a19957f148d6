import type { Argument } from '../lua/script.ts';

// Few enough that Redis works on some while this process prepares the next, and is never held up for long.
const MOST_CALLS = 16;
const MOST_BYTES = 2 ** 20;

interface Caller {
  resolve(result: never): void;
  reject(error: unknown): void;
}

/** Takes each call's length and then its arguments, and gives a result or an error for each call. */
type Send = (calls: Argument[]) => Promise<unknown[]>;

/** Makes one command of the calls to a script in one turn of the event loop: a command costs more than most calls do. */
export class Gatherer {
  readonly #send: Send;
  #calls: Argument[] = [];
  #callers: Caller[] = [];
  #bytes = 0;

  constructor(send: Send) {
    this.#send = send;
  }

  call<Result>(args: Argument[]): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#callers.push({ resolve, reject }) === 1) setImmediate(this.flush);
      this.#calls.push(args.length, ...args);
      for (const arg of args) if (typeof arg !== 'number') this.#bytes += arg.length;
      if (this.#callers.length === MOST_CALLS || this.#bytes > MOST_BYTES) this.flush();
    });
  }

  readonly flush = (): void => {
    const [calls, callers] = [this.#calls, this.#callers];
    if (callers.length === 0) return;
    [this.#calls, this.#callers, this.#bytes] = [[], [], 0];
    const answer = (results: unknown[]): void => {
      for (const [index, { resolve, reject }] of callers.entries()) {
        const result = results[index];
        if (result instanceof Error) reject(result);
        else resolve(result as never);
      }
    };
    this.#send(calls).then(answer, (error) => answer(callers.map(() => error)));
  };
}
