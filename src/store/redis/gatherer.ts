import type { Argument } from '../lua/call.ts';

// Few enough that Redis works on some while this process prepares the next, and is never held up for long.
const MOST_CALLS = 16;
const MOST_BYTES = 2 ** 20;

interface Caller {
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Takes the arguments of one call after another, and gives a result or an error for each call. */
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

  call(args: Argument[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#callers.push({ resolve, reject }) === 1) setImmediate(this.flush);
      this.#calls.push(...args);
      for (const arg of args) if (typeof arg !== 'number') this.#bytes += arg.length;
      if (this.#callers.length === MOST_CALLS || this.#bytes > MOST_BYTES) this.flush();
    });
  }

  readonly flush = (): void => {
    const [calls, callers] = [this.#calls, this.#callers];
    if (callers.length === 0) return;
    [this.#calls, this.#callers, this.#bytes] = [[], [], 0];
    const answer = (results: unknown[]): void => {
      for (const [index, { resolve }] of callers.entries()) resolve(results[index]);
    };
    this.#send(calls).then(answer, (error) => {
      for (const { reject } of callers) reject(error);
    });
  };
}
