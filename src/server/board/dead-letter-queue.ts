import querystring from 'node:querystring';
import { BaseAdapter } from '@bull-board/api/dist/queueAdapters/base.js';
import type { JobCounts, JobStatus, QueueJob, QueueMetrics, Status } from '@bull-board/api/typings/app';
import { StepherdError } from '../../base/errors.ts';
import type { DeadLetter } from '../../run/run.ts';
import { findDeadLetter, groupDeadLetters, newestDeadLetters } from '../../store/runs/dead-letters.ts';
import type { Store } from '../../store/store.ts';
import { runPath } from '../pages/paths.ts';

/** Shows the dead letters, where they are, as a queue of failed jobs. */
export class DeadLetterQueue extends BaseAdapter {
  readonly #store: Store;

  constructor(store: Store) {
    // The type is "bull", because Bull Board searches a queue of type "bullmq" for flows.
    super('bull', {
      readOnlyMode: true,
      description: 'Runs that failed, goals that were rejected and webhooks that were not delivered.',
      externalJobUrl: ({ data }) =>
        data.run
          ? { displayText: 'Run', href: runPath(data.run) }
          : { displayText: 'Dead letters', href: '/dead-letters' },
    });
    this.#store = store;
  }

  getName(): string {
    return 'dead letters';
  }

  async getJobs(statuses: JobStatus[], start = 0, end = start): Promise<QueueJob[]> {
    if (!statuses.includes('failed')) return [];
    const deadLetters = await newestDeadLetters(this.#store, {}, end - start + 1, null, start);
    return deadLetters.map(toJob);
  }

  async getJob(jobId: string): Promise<QueueJob | undefined> {
    const deadLetter = await findDeadLetter(this.#store, toRunId(jobId));
    return deadLetter && toJob(deadLetter);
  }

  async getJobCounts(): Promise<JobCounts> {
    const groups = await groupDeadLetters(this.#store);
    return { failed: groups.reduce((total, { count }) => total + count, 0) } as JobCounts;
  }

  getRedisInfo(): Promise<string> {
    return this.#store.send((redis) => redis.info());
  }

  getStatuses = (): Status[] => ['latest', 'failed'];
  getJobStatuses = (): JobStatus[] => ['failed'];

  // Bull Board requires these of a queue, but they mean nothing for dead letters.
  isPaused = async (): Promise<boolean> => false;
  getGlobalConcurrency = async (): Promise<null> => null;
  getJobLogs = async (): Promise<never[]> => [];
  getJobSchedulers = async (): Promise<never[]> => [];
  getJobSchedulersCount = async (): Promise<number> => 0;
  getMetrics = async (): Promise<QueueMetrics> => ({ meta: { count: 0, prevTS: 0, prevCount: 0 }, data: [], count: 0 });

  addJob = refuse;
  clean = refuse;
  empty = refuse;
  obliterate = refuse;
  pause = refuse;
  promoteAll = refuse;
  removeJobScheduler = refuse;
  resume = refuse;
  runJobSchedulerNow = refuse;
  setGlobalConcurrency = refuse;
  updateJobScheduler = refuse;
}

function toJob({ id, kind, agent, reason, message, preview, failedAt }: DeadLetter): QueueJob {
  const time = Date.parse(failedAt);
  return {
    opts: {},
    getState: async () => 'failed',
    toJSON: () => ({
      id: toJobId(id),
      name: `${agent} · ${id} · ${reason}`,
      data: kind === 'run' ? { agent, run: id, reason, message } : { kind, agent, reason, message, preview },
      failedReason: message,
      timestamp: time,
      processedOn: time, // without it, Bull Board counts the duration from 1970
      finishedOn: time,
      attemptsMade: 1,
      progress: 0,
      stacktrace: [],
      returnvalue: null,
      opts: {},
    }),
    promote: refuse,
    remove: refuse,
    retry: refuse,
  };
}

/** Bull Board puts a job's id in a path, where it mangles "%" and "/", and takes "metrics" for a route of its own. */
function toJobId(runId: string): string {
  return `run.${encodeURIComponent(runId).replaceAll('~', '%7E').replaceAll('%', '~')}`;
}

function toRunId(jobId: string): string {
  return querystring.unescape(jobId.slice('run.'.length).replaceAll('~', '%'));
}

async function refuse(): Promise<never> {
  throw new StepherdError('invalid', 'The board is read-only: use "stepherd dlq".');
}
