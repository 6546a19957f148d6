import { race } from '../race/race.mjs';

export const workload = { runs: 500, steps: 10, resultBytes: 2048, latencyMs: 0, concurrency: 100 };

export const about = 'many short runs';
export const run = (options) => race(workload, options);
