import { startFakeClaude } from 'stepherd/testing';
import { billFor } from '../../../src/testing/claude/bill.ts';
import { nextTurn, readGoal } from './plans.ts';

/** The strict fake, which follows each goal's plan and keeps a bill for it in place of its requests. */
export class Model {
  replies = 0;
  lastReplyAt = Date.now();
  #bills = new Map();
  #spoilers = [];
  #spoilt = new WeakSet();
  #timer = setInterval(() => this.#book(), 200);

  static async start() {
    const model = new Model();
    model.claude = await startFakeClaude({ script: (request) => model.#answer(request) });
    return model;
  }

  /** Passes the next `times` turns through `spoil`, and resolves once they have been served. */
  spoil(times, spoil) {
    return new Promise((done) => this.#spoilers.push({ times, spoil, done }));
  }

  /** By the goal's name: `replies` begun, the `usd` of them all, and the `wholeUsd` of those sent to their end. */
  bills() {
    this.#book();
    return this.#bills;
  }

  close() {
    clearInterval(this.#timer);
    return this.claude.close();
  }

  #answer(request) {
    const turn = nextTurn(request);
    // A planned refusal has no stream to spoil.
    if (turn.kind === 'fail') return turn;
    const [spoiler] = this.#spoilers;
    if (spoiler) {
      if (--spoiler.times === 0) this.#spoilers.shift().done();
      this.#spoilt.add(request.body);
      return spoiler.spoil(turn);
    }
    this.replies += 1;
    this.lastReplyAt = Date.now();
    return turn;
  }

  #book() {
    for (const request of this.claude.requests.splice(0)) {
      if (!request.usage || request.probe) continue;
      const { name } = readGoal(request.body.messages[0].content[0].text);
      const { replies = 0, usd = 0, wholeUsd = 0 } = this.#bills.get(name) ?? {};
      const { totalUsd } = billFor([request], []);
      const whole = this.#spoilt.has(request.body) ? 0 : totalUsd;
      this.#bills.set(name, { replies: replies + 1, usd: usd + totalUsd, wholeUsd: wholeUsd + whole });
    }
  }
}
