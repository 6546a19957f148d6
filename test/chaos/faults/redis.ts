import { setTimeout as sleep } from 'node:timers/promises';
import { PATIENT_SENTINEL_MS } from '../world/world.ts';
import { prepareRequests } from './producers.ts';

const REPLICA_BEHIND_MS = 500;

export const REDIS_FAULTS = {
  'redis-killed': { share: 1, lane: 'redis', inject: killAndRestart },
  'redis-fail-over': { share: 1, lane: 'redis', inject: (world) => failOver(world, () => world.redis.failOver()) },
  'redis-full': { share: 2, lane: 'redis', inject: fillAndFree },
  'redis-abrupt-fail-over': { share: 2, lane: 'redis', inject: failOverAbruptly },
};

async function killAndRestart(world) {
  const primary = await world.redis.primary();
  await primary.stop();
  await primary.start();
  await whole(world);
}

async function failOver(world, switchOver) {
  const downAfter = (ms) =>
    Promise.all(
      world.redis.sentinels.map(({ admin }) => admin.call('SENTINEL', 'SET', 'main', 'down-after-milliseconds', ms)),
    );
  const old = await world.redis.primary();
  const switching = switchOver();
  // The sentinels lose their patience only once the primary is dead.
  await world.until(() => old.admin.status !== 'ready');
  await downAfter(500);
  const rejoin = await switching;
  await downAfter(PATIENT_SENTINEL_MS);
  await rejoin();
  await whole(world);
}

async function failOverAbruptly(world) {
  const request = await prepareRequests(world);
  let answered;
  await failOver(world, () => abruptly(world, () => (answered = request())));
  await answered;
}

/** On loopback a replica is hardly ever behind, so its link is cut first. All that comes `meanwhile` is lost. */
async function abruptly({ redis }, meanwhile) {
  const primary = await redis.primary();
  const replica = redis.nodes.find((node) => node !== primary);
  replica.signal('SIGSTOP');
  await primary.admin.client('KILL', 'TYPE', 'replica');
  meanwhile();
  await sleep(REPLICA_BEHIND_MS);
  await primary.stop();
  replica.signal('SIGCONT');
  return redis.failOver({ abrupt: true });
}

async function fillAndFree({ redis, until }) {
  const primary = await redis.primary();
  const refusals = () => primary.info('errorstat_OOM');
  const before = await refusals();
  await primary.admin.config('SET', 'maxmemory', 1);
  await until(async () => (await refusals()) !== before);
  await sleep(1000);
  await primary.admin.config('SET', 'maxmemory', 0);
}

/** Until the replica follows the primary again, and both have a log to restart from. */
async function whole({ redis, until, peek }) {
  const replica = async () => {
    const primary = await redis.primary();
    return redis.nodes.find((node) => node !== primary).info('master_link_status');
  };
  await until(
    async () => /state=online/.test(await (await redis.primary()).info('slave0')) && (await replica()) === 'up',
  );
  // On a slow machine the fleet may have given the replica up, and each process takes a second to see it again.
  const noted = () => peek((connection, key) => connection.get(key('replica')));
  await until(async () => [null, 'online'].includes(await noted())); // with the waits off, nobody notes it
  await sleep(1000);
  for (const { admin } of redis.nodes)
    await until(async () => !/aof_rewrite_(in_progress|scheduled):1/.test(await admin.info('persistence')));
}
