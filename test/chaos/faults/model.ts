import { setTimeout as sleep } from 'node:timers/promises';
import { broken, fail, rateLimited } from 'stepherd/testing';

const storm = (turn) => ({ share: 3, inject: ({ model }, { below }) => model.spoil(10 + below(30), () => turn) });
const streams = (how) => ({
  share: 6,
  inject: ({ model }, { below }) => model.spoil(1 + below(5), (turn) => broken(turn, how)),
});

export const MODEL_FAULTS = {
  'storm-of-429': storm(rateLimited(1)),
  'storm-of-529': storm(fail(529)),
  'storm-of-500': storm(fail(500)),
  'streams-cut': streams('cut'),
  'streams-stall': streams('silent'),
  'streams-end-early': streams('ends_early'),
  'streams-end-in-error': streams('error_event'),
  'key-revoked': { share: 1, lane: 'key', inject: revokeKey },
};

async function revokeKey({ model }) {
  await model.spoil(1, () => fail(401));
  model.claude.outage(fail(401));
  await sleep(1000);
  model.claude.outage(undefined);
}
