import { race } from '../race/race.mjs';

// A trial is over in a moment, so it takes more of them to steady the median.
const workload = { runs: 1, steps: 50, resultBytes: 200, latencyMs: 0, concurrency: 1, rounds: 5 };

export const about = 'the delay that a step adds to one run';
export const run = (options) => race(workload, options);
