import type { Logger } from '../../base/log.ts';
import { connect } from '../../client/connect.ts';
import { describeRedis } from '../../store/redis/address.ts';
import type { Worker } from '../../worker/start-worker.ts';
import { flushSpans } from '../../worker/step/tracing.ts';
import { loadAgents } from '../jobs.ts';
import { makeLogger } from '../log.ts';
import { startOwnWorker } from '../own-worker.ts';
import { requireRedisUrl } from '../redis.ts';
import { readSettings, type SettingFlags, type Settings } from '../settings.ts';
import { stopped, stopSignal } from '../signals.ts';

/** `--no-port` makes it false. */
type Flags = Omit<SettingFlags, 'port'> & { port?: string | false };

export async function worker({ port, ...flags }: Flags): Promise<void> {
  const stop = stopSignal();
  const settings = readSettings({ ...flags, port: port || undefined });
  const redisUrl = requireRedisUrl(settings, 'worker');
  const logger = makeLogger(settings.logLevel);
  const agents = await loadAgents(settings.jobs);

  let worker: Worker | undefined;
  const whyNotReady = (): string | undefined => {
    if (stop.aborted) return 'The worker is stopping.';
    return worker ? undefined : 'The worker is starting.';
  };
  // A worker listens only if given a port. That opens first, so that a port in use is found before any step is taken.
  const closePort = (port ?? process.env.PORT?.trim()) ? await openPort(settings, logger, whyNotReady) : undefined;
  try {
    worker = await startOwnWorker(agents, redisUrl, settings, logger, 'all');
    logger.info({ redis: describeRedis(redisUrl), namespace: settings.namespace }, 'Using Redis');
    // For a parent that listens, such as `stepherd dev`.
    if (process.connected) process.send?.('ready');

    await stopped(stop);
    logger.info({ worker: worker.id }, 'Finishing the steps under way');
    await worker.close({ graceMs: settings.graceMs });
    await flushSpans().catch((error) => logger.warn({ cause: String(error) }, 'Could not send the last spans'));
  } finally {
    await closePort?.();
  }
}

async function openPort(
  { redisUrl, namespace, host, port, metricsToken, operatorToken }: Settings,
  logger: Logger,
  whyNotReady: () => string | undefined,
): Promise<() => Promise<void>> {
  // Loaded here, so that a worker without a port never loads express.
  const { startProbeServer } = await import('../../server/probe.ts');
  // A client's connection fails at once while Redis is away, where the worker's own would wait.
  const fleet = await connect({ redisUrl, namespace, logger });
  const tokens = { metrics: metricsToken, operator: operatorToken };
  const server = await startProbeServer({ fleet, host, port, tokens, logger, whyNotReady }).catch(async (error) => {
    await fleet.close();
    throw error;
  });
  logger.info({ url: server.url, metrics: Boolean(metricsToken ?? operatorToken) }, 'Serving health checks');
  return () => server.close().then(() => fleet.close());
}
