import { resolve } from 'node:path';
import type { Fleet } from '../../client/fleet.ts';
import { makeToken, ROLES, startServer, tokenVariable } from '../../server/index.ts';
import { Reloader } from '../dev/reloader.ts';
import { EXIT } from '../exit.ts';
import { withFleet } from '../fleet.ts';
import { makeLogger } from '../log.ts';
import { note, print } from '../print/terminal.ts';
import { readSettings, type SettingFlags } from '../settings.ts';
import { stopped, stopSignal } from '../signals.ts';

export async function dev(flags: SettingFlags): Promise<void> {
  const stop = stopSignal();
  // The environment is copied before .env is read into it, so that each new worker reads that file afresh.
  const env = { ...process.env };
  const settings = readSettings(flags);
  const { host, port, jobs, namespace } = settings;
  const tokens = Object.fromEntries(ROLES.map((role) => [role, settings[`${role}Token`] ?? makeToken()]));
  const made = ROLES.filter((role) => !settings[`${role}Token`]);

  const work = async (fleet: Fleet, redisUrl: string): Promise<void> => {
    const logger = makeLogger(settings.logLevel);
    const server = await startServer({ fleet, host, port, tokens, logger });
    const reloader = new Reloader([jobs, resolve(jobs, '../tools'), '.env'], stop, {
      ...env,
      REDIS_URL: redisUrl,
      STEPHERD_NAMESPACE: namespace,
      STEPHERD_JOBS: jobs,
      STEPHERD_CONCURRENCY: flags.concurrency || env.STEPHERD_CONCURRENCY,
      STEPHERD_LOG_LEVEL: flags.logLevel || env.STEPHERD_LOG_LEVEL,
    });
    try {
      if (await reloader.start()) {
        note(`Reloading on a change to ${jobs}, tools or .env. Ctrl-C stops.`);
        // Secrets are shown only on a terminal. Anywhere else they would end up in a log.
        if (process.stdout.isTTY) print(...made.map((role) => `${tokenVariable(role)}=${tokens[role]}`));
        print(`The pages are at ${server.signInUrl}`);
        await stopped(stop);
      } else if (!stop.aborted) {
        process.exitCode = EXIT.error;
      }
    } finally {
      await Promise.all([reloader.close(), server.close()]);
    }
  };
  await withFleet(settings, work, { create: true });
}
