import { StepherdError } from '../../run/errors.ts';
import { startServer } from '../../server/index.ts';
import { makeLogger } from '../log.ts';
import { print } from '../print/terminal.ts';
import { requireRedisUrl, withFleet } from '../redis.ts';
import { readSettings, type SettingFlags } from '../settings.ts';
import { stopped, stopSignal } from '../signals.ts';

export async function serve(flags: SettingFlags): Promise<void> {
  const stop = stopSignal();
  const settings = readSettings(flags);
  const { host, port, operatorToken: operator } = settings;
  requireRedisUrl(settings, 'serve');
  if (!operator || operator.length < 16) {
    const remedy = 'set STEPHERD_OPERATOR_TOKEN to a secret, such as the output of "openssl rand -hex 32"';
    throw new StepherdError(
      'invalid',
      `The board is never served without a token of at least 16 characters: ${remedy}.`,
    );
  }

  await withFleet(settings, async (fleet) => {
    const server = await startServer({
      fleet,
      host,
      port,
      tokens: { operator },
      logger: makeLogger(settings.logLevel),
    });
    print(`The board is at ${server.url} (sign in with the operator token)`);
    await stopped(stop);
    await server.close();
  });
}
