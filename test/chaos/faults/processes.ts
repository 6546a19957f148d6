import { setTimeout as sleep } from 'node:timers/promises';
import { WRITES } from '../worker/tap.mjs';
import { LOCK_MS } from '../world/world.ts';

const atEachWrite = (name, fault) =>
  Object.fromEntries(Object.keys(WRITES).map((write) => [name(write), fault(write)]));

export const PROCESS_FAULTS = {
  'kill-at-random': { share: 3, inject: onWorker((worker, { workers }) => workers.end(worker, 'SIGKILL')) },
  ...atEachWrite(
    (write) => `kill-after-${write}`,
    (write) => kill('after', write),
  ),
  // The effect has happened, and Redis does not know.
  'kill-before-outcome': kill('before', 'outcome'),

  'freeze-after-claim': freeze('after', 'claim'),
  'freeze-after-intent': freeze('after', 'intent'),
  'freeze-before-commit': freeze('before', 'commit'),

  ...atEachWrite(
    (write) => `cut-reply-to-${write}`,
    (write) => ({ share: 5, inject: onWorker(async (worker) => Boolean(await trap(worker, 'cut', 'before', write))) }),
  ),

  sigterm: { share: 2, inject: onWorker((worker, { workers }) => workers.end(worker, 'SIGTERM')) },
  'rolling-deploy': { share: 1, lane: 'deploy', inject: deploy },
};

function kill(when, write) {
  return { share: 1, inject: onWorker(async (worker) => Boolean(await trap(worker, 'kill', when, write))) };
}

/** SIGSTOP until its locks have expired and the run has passed to another worker, then SIGCONT. */
function freeze(when, write) {
  const inject = onWorker(async (worker, { until, peek }) => {
    const step = await trap(worker, 'freeze', when, write);
    if (!step) return false;
    await sleep(LOCK_MS);
    await until(async () => (await peek((redis, key) => redis.hget(key(`run:${step.run}`), 'owner'))) !== step.claim);
    worker.signal('SIGCONT');
  });
  return { share: 2, lane: 'freeze', inject };
}

async function deploy({ workers, until }) {
  workers.version += 1;
  for (const worker of workers.atWork) {
    await until(() => worker.isUp && !worker.isTaken);
    await workers.end(worker, 'SIGTERM');
  }
}

/** Gives the step that it caught, or nothing if the worker died of something else first. */
function trap(worker, action, when, write) {
  return worker.ask({ trap: { action, when, write } });
}

/** Takes a worker that no other fault has, once it has had the time to take up some steps. */
function onWorker(inject) {
  return async (world, { pick, dawdle }) => {
    const worker = await world.until(() => {
      if (!world.workers.areAllUp()) return undefined;
      const free = pick(world.workers.atWork.filter(({ isTaken }) => !isTaken));
      return free && Object.assign(free, { isTaken: true });
    });
    await dawdle(200);
    const outcome = !worker.exit && (await inject(worker, world));
    worker.isTaken = false;
    return outcome;
  };
}
