import type { Agent } from '../agent/agent.ts';
import { startWorker, type Worker } from '../index.ts';
import type { Logger } from '../run/log.ts';
import type { Settings } from './settings.ts';

/** A worker in this process, as the settings describe it. */
export function startOwnWorker(agents: Agent[], redisUrl: string, settings: Settings, logger: Logger): Promise<Worker> {
  const { namespace, concurrency, lockMs, idleMs, retryMs, retentionMs, apiKey, baseUrl } = settings;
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
    apiKey,
    baseUrl,
  });
}
