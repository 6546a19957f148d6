import { race } from '../race/race.mjs';

export const about = 'many short runs';
export const run = (options) =>
  race({ runs: 500, steps: 10, resultBytes: 2048, latencyMs: 0, concurrency: 100 }, options);
