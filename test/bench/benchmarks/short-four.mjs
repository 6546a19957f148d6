import { race } from '../race/race.mjs';
import { workload } from './short.mjs';

export const about = '`short` on four worker processes, between which a queue moves the steps of a run';
export const run = (options) => race({ ...workload, workers: 4, among: ['stepherd', 'bullmq', 'restate'] }, options);
