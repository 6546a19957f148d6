import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { connect } from 'stepherd';
import { dice } from '../../support/dice.ts';
import { startSentinels } from '../../support/topologies.ts';
import { Ledger } from '../worker/ledger.mjs';
import { Model } from './model.ts';
import { startReceiver } from './receiver.ts';
import { bundleWorker, Workers } from './workers.ts';

export const LOCK_MS = 2000;
/** A busy machine must not cause a fail-over of its own, which could lose writes. */
export const PATIENT_SENTINEL_MS = 600_000;

const WORKER_OPTIONS = {
  concurrency: 48,
  lockMs: LOCK_MS,
  retryMs: 10_000,
  idleMs: 3000,
  // Never reached. It makes every step reserve and settle.
  dailyUsd: 1_000_000,
  apiKey: 'scripted',
};

/** A fleet, and all that surrounds it. */
export async function openWorld({ seed, fence, confirm }) {
  const folder = mkdtempSync(join(tmpdir(), 'chaos-'));
  const ledger = new Ledger(folder);
  // Redis then writes its log before it answers, and a killed process loses nothing that it has written.
  const config = ['appendonly yes', 'appendfsync no'];
  const [redis, model, receiver] = await Promise.all([
    startSentinels({ config, downAfterMs: PATIENT_SENTINEL_MS }),
    Model.start(),
    startReceiver(),
    bundleWorker(folder),
  ]);
  const place = { redisUrl: redis.url, confirmIntents: confirm };
  const options = { ...WORKER_OPTIONS, ...place, baseUrl: model.claude.url, webhook: receiver.webhook };
  const workers = new Workers({ folder, fence, options });
  const fleet = await connect({ ...place, logger: pino({ level: 'silent' }) });

  const world = {
    ...{ redis, model, receiver, workers, fleet, ledger },
    isOpen: true,
    /** The plan of each goal that the fleet has accepted, by its run's id. */
    accepted: new Map(),
    /** The decisions that the fleet has accepted. */
    decided: [],
    /** Each user of chance has its own dice, so that timing does not change what the others throw. */
    dice: (user) => dice((((seed * 7919 + user) * 104_729) % 2_147_483_646) + 1),

    /** Gives the first truthy value of `read`, asking again while Redis is away. */
    async until(read, everyMs = 50) {
      for (; world.isOpen; await sleep(everyMs)) {
        try {
          const value = await read();
          if (value) return value;
        } catch (error) {
          if (error.code !== 'unavailable') throw error;
        }
      }
      return new Promise(() => {});
    },

    /** Reads Redis behind the client's back. */
    peek: (read) => fleet.store.send((connection) => read(connection, fleet.store.key)),

    async unfinishedRuns(group = /^\*\|(queued|running|waiting)\|/) {
      const counts = Object.entries(await world.peek((connection, key) => connection.hgetall(key('counts'))));
      return counts.reduce((sum, [name, count]) => sum + (group.test(name) ? Number(count) : 0), 0);
    },

    async close() {
      world.isOpen = false;
      await Promise.all([workers.close(), fleet.close()]);
      await Promise.all([model.close(), receiver.close(), redis.close()]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await world.until(() => {
    const dead = workers.all.find(({ exit }) => exit);
    if (dead) throw new Error(`A worker could not start: ${dead.stderr}`);
    return workers.areAllUp();
  });
  return world;
}
