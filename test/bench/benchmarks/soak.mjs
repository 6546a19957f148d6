import { fork } from 'node:child_process';
import { once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'stepherd';
import { stores } from '../stores.mjs';

const STEPS = Number(process.env.SOAK_STEPS ?? 500_000);
const [STEPS_A_RUN, RESULT_BYTES, AT_ONCE, ROUNDS, RETENTION_MS] = [10, 512, 32, 10, 2000];
// How far the last round may lie above the third, by which the process is warm.
const SLACK = { 'heap MB': 5, 'buffers MB': 5, 'RSS MB': 60, 'Redis MB': 1, keys: 10 };

export const about = `memory over ${STEPS.toLocaleString('en')} steps (SOAK_STEPS), with a retention of 2 s`;

export async function run({ signal }) {
  setMaxListeners(0, signal);
  const redis = await stores.redis();
  const children = [];
  try {
    const [, baseUrl] = await start(children, '../race/mock.mjs');
    const options = {
      redisUrl: redis.url,
      baseUrl,
      apiKey: 'scripted',
      retentionMs: RETENTION_MS,
      resultBytes: RESULT_BYTES,
    };
    const [worker] = await start(children, '../soak-worker.mjs', JSON.stringify(options));
    const fleet = await connect({ redisUrl: redis.url });
    return report(await soak(fleet, worker, redis, signal).finally(() => fleet.close()));
  } finally {
    for (const child of children) child.kill();
    await redis.close();
  }
}

async function start(children, file, ...args) {
  const child = fork(new URL(file, import.meta.url), args, {
    execArgv: ['--expose-gc'],
    env: { STEPHERD_LOG_LEVEL: 'error' },
  });
  children.push(child);
  return [child, (await once(child, 'message'))[0]];
}

/** Measures after each round, once retention has deleted its runs, so that whatever is left is a leak. */
async function soak(fleet, worker, redis, signal) {
  const runsARound = Math.ceil(STEPS / STEPS_A_RUN / ROUNDS);
  const mb = (bytes) => Number((bytes / 2 ** 20).toFixed(1));
  const rounds = [];
  for (let round = 1; round <= ROUNDS; round += 1) {
    await drive(fleet, round, runsARound, signal);
    while ((await fleet.list({ limit: 1 })).items.length > 0) await sleep(200, undefined, { signal });
    worker.send('measure');
    const [{ heapUsed, external, rss }] = await once(worker, 'message', { signal });
    rounds.push({
      steps: round * runsARound * STEPS_A_RUN,
      'heap MB': mb(heapUsed),
      'buffers MB': mb(external),
      'RSS MB': mb(rss),
      'Redis MB': mb(await redis.bytes()),
      keys: await countKeys(fleet.store.redis),
    });
  }
  return rounds;
}

/** Less those that expire within two hours, which grow with the clock until then: a chart's minutes, resent commands. */
async function countKeys(redis) {
  const lives = await Promise.all((await redis.keys('*')).map((key) => redis.ttl(key)));
  return lives.filter((seconds) => seconds === -1 || seconds > 2 * 3600).length;
}

async function drive(fleet, round, runs, signal) {
  let begun = 0;
  const lane = async () => {
    while (begun < runs) {
      const id = `r${round}-${begun++}`;
      await fleet.enqueue({
        agent: 'reader',
        id,
        goal: `[run ${id} steps ${STEPS_A_RUN} bytes ${RESULT_BYTES} wait 0]`,
      });
      const { status, message } = await fleet.wait(id, { signal, timeoutMs: 120_000 });
      if (status !== 'completed') throw new Error(`The run ${id} is ${status}: ${message}`);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
}

function report(rounds) {
  console.table(rounds);
  const grown = Object.keys(SLACK).filter((figure) => rounds.at(-1)[figure] > rounds[2][figure] + SLACK[figure]);
  console.log(grown.length > 0 ? `Not flat: ${grown.join(', ')}.` : 'All stayed flat.');
  return grown.length === 0;
}
