import type { Logger } from '../../base/log.ts';
import { ROLES, startServer } from '../../server/index.ts';
import { Store } from '../../store/store.ts';
import { Intake } from '../../worker/chores/intake.ts';
import { keepWebhooksEnabled } from '../../worker/chores/webhooks.ts';
import { withFleet } from '../fleet.ts';
import { makeLogger } from '../log.ts';
import { print } from '../print/terminal.ts';
import { requireRedisUrl } from '../redis.ts';
import { readSettings, type SettingFlags, type Settings } from '../settings.ts';
import { stopped, stopSignal } from '../signals.ts';

export async function serve(flags: SettingFlags): Promise<void> {
  const stop = stopSignal();
  const settings = readSettings(flags);
  const { host, port } = settings;
  const logger = makeLogger(settings.logLevel);
  const redisUrl = requireRedisUrl(settings, 'serve');
  const tokens = Object.fromEntries(ROLES.map((role) => [role, settings[`${role}Token`]]));

  await withFleet(settings, async (fleet) => {
    const server = await startServer({ fleet, host, port, tokens, logger });
    try {
      const stopTaking = await takeGoals(redisUrl, settings, logger);
      print(`Serving at ${server.url} (tokens: ${ROLES.filter((role) => tokens[role]).join(', ')})`);
      await stopped(stop);
      await stopTaking();
    } finally {
      await server.close();
    }
  });
}

/**
 * Starts the intake of the goals queue, and gives the function that stops it. The intake has its own connection,
 * which waits out an outage of Redis, where the API's fails at once.
 */
async function takeGoals(redisUrl: string, settings: Settings, logger: Logger): Promise<() => Promise<void>> {
  const store = await Store.open({ redisUrl, namespace: settings.namespace, logger }, 'worker');
  const webhooks = settings.webhookUrl ? await keepWebhooksEnabled(store) : undefined;
  const intake = new Intake(store, settings.lockMs);
  return async () => {
    webhooks?.stop();
    await intake.close();
    await store.close();
  };
}
