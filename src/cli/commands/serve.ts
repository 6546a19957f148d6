import { ROLES, startServer } from '../../server/index.ts';
import { makeLogger } from '../log.ts';
import { print } from '../print/terminal.ts';
import { requireRedisUrl, withFleet } from '../redis.ts';
import { readSettings, type SettingFlags } from '../settings.ts';
import { stopped, stopSignal } from '../signals.ts';

export async function serve(flags: SettingFlags): Promise<void> {
  const stop = stopSignal();
  const settings = readSettings(flags);
  const { host, port } = settings;
  requireRedisUrl(settings, 'serve');
  const tokens = Object.fromEntries(ROLES.map((role) => [role, settings[`${role}Token`]]));

  await withFleet(settings, async (fleet) => {
    const server = await startServer({ fleet, host, port, tokens, logger: makeLogger(settings.logLevel) });
    print(`Serving at ${server.url} (tokens: ${ROLES.filter((role) => tokens[role]).join(', ')})`);
    await stopped(stop);
    await server.close();
  });
}
