import { race } from '../race/race.mjs';

export const about = 'thousands of runs that wait on a slow model';
export const run = (options) =>
  race({ runs: 2000, steps: 3, resultBytes: 2048, latencyMs: 2000, concurrency: 2000 }, options);
