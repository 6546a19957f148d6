import { describeRedis } from '../../store/connection.ts';
import { loadAgents } from '../jobs.ts';
import { makeLogger } from '../log.ts';
import { startOwnWorker } from '../own-worker.ts';
import { requireRedisUrl } from '../redis.ts';
import { readSettings, type SettingFlags } from '../settings.ts';
import { stopped, stopSignal } from '../signals.ts';

export async function worker(flags: SettingFlags): Promise<void> {
  const stop = stopSignal();
  const settings = readSettings(flags);
  const redisUrl = requireRedisUrl(settings, 'worker');
  const logger = makeLogger(settings.logLevel);
  const worker = await startOwnWorker(await loadAgents(settings.jobs), redisUrl, settings, logger);
  logger.info({ redis: describeRedis(redisUrl), namespace: settings.namespace }, 'Using Redis');
  // For a parent that listens, such as `stepherd dev`.
  if (process.connected) process.send?.('ready');

  await stopped(stop);
  logger.info({ worker: worker.id }, 'Finishing the steps under way');
  await worker.close({ graceMs: settings.graceMs });
}
