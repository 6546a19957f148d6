import { stat } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { LightTracer } from '../../src/loop/light-tracer.ts';
import { seeded } from '../support/dice.ts';

const BY_PROMISE = [
  (next) => Promise.resolve().then(next),
  (next) => Promise.reject(new Error('no')).catch(next),
  async (next) => next(await sleep(1)),
];
const BY_CALLBACK = [(next) => setTimeout(next, 1), setImmediate, process.nextTick, (next) => stat('.', next)];

test('interleaved chains of promises and callbacks are each traced to their own start, or to none', async () => {
  const tracer = new LightTracer();
  const below = seeded(17);
  const follow = (store) =>
    new Promise((done) => {
      const seen = [];
      const hop = (callbacksInARow) => {
        if (seen.push(tracer.getStore()) === 12) return done(seen);
        const byCallback = callbacksInARow < 2 && below(3) > 0;
        const ways = byCallback ? BY_CALLBACK : BY_PROMISE;
        ways[below(ways.length)](() => hop(byCallback ? callbacksInARow + 1 : 0));
      };
      if (store) tracer.run(store, () => hop(0));
      else hop(0);
    });
  const stores = Array.from({ length: 100 }, (_, index) => (index % 3 ? `call ${index}` : undefined));

  expect(await Promise.all(stores.map(follow))).toEqual(stores.map((store) => Array(12).fill(store)));
});
