import { race } from '../race/race.mjs';

const workload = { runs: 100, steps: 10, resultBytes: 2048, latencyMs: 0, concurrency: 20, events: 300 };

export const about = `every contestant streams replies of ${workload.events} small events, each in a write of its own`;
export const run = (options) => race(workload, options);
