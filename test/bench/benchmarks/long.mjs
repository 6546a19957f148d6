import { race } from '../race/race.mjs';

export const workload = { runs: 20, steps: 100, resultBytes: 4096, latencyMs: 0, concurrency: 20 };

export const about = 'long transcripts';
export const run = (options) => race(workload, options);
