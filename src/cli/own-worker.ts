import type { Agent } from '../agent/agent.ts';
import type { Logger } from '../base/log.ts';
import { startWorker, type Worker } from '../index.ts';
import { loadConfig } from './config.ts';
import { catchUntracedFaults } from './last-resort.ts';
import type { Settings } from './settings.ts';

/** A worker in this process, as the settings describe it, which takes the rows of `backlogs` only. */
export async function startOwnWorker(
  agents: Agent[],
  redisUrl: string,
  settings: Settings,
  logger: Logger,
  backlogs: 'all' | string[],
): Promise<Worker> {
  const { namespace, concurrency, lockMs, idleMs, retryMs, retentionMs, dailyUsd, apiKey, baseUrl } = settings;
  catchUntracedFaults(logger);
  return startWorker({
    agents,
    redisUrl,
    logger,
    namespace,
    concurrency,
    lockMs,
    idleMs,
    retryMs,
    retentionMs,
    dailyUsd,
    backlogs,
    // A worker that a command starts for its own work leaves schedules alone.
    schedules: backlogs === 'all',
    apiKey,
    baseUrl,
    ...(await loadConfig(settings.jobs)),
  });
}
