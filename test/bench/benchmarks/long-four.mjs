import { race } from '../race/race.mjs';
import { workload } from './long.mjs';

export const about = '`long` on four worker processes, between which a queue moves the steps of a run';
export const run = (options) => race({ ...workload, workers: 4, among: ['stepherd', 'bullmq', 'restate'] }, options);
