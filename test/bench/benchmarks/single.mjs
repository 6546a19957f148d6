import { race } from '../race/race.mjs';

const workload = { runs: 1, steps: 50, resultBytes: 200, latencyMs: 0, concurrency: 1 };

export const about = 'the delay that a step adds to one run';
// A trial is over in a moment, so it takes more of them to steady the median.
export const run = (options) => race(workload, { ...options, repeat: options.repeat ?? 5 });
