// Four worker processes start cold, with more goals queued than the fake Claude's limit lets them finish.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { connect, defineAgent, startWorker } from 'stepherd';
import { say, slow, startFakeClaude } from 'stepherd/testing';
import { stores } from '../stores.mjs';

const [WORKERS, GOALS, TRIAL_MS] = [4, 1200, 30_000];
const FILE = fileURLToPath(import.meta.url);
const USED = {
  requests: () => 1,
  inputTokens: (usage) => usage.input_tokens + usage.cache_creation_input_tokens,
  outputTokens: (usage) => usage.output_tokens,
};
// Each allows about 20 calls a second. By the second, there is no minute's worth in the bucket to hide mistakes.
const TRIALS = [
  ['requests', 1200, true],
  ['inputTokens', 600_000, true],
  ['outputTokens', 360_000, true],
  ['requests', 480, false],
];

export const about = 'how much of a rate limit four workers use, and how many of their calls are refused';

export async function run({ signal }) {
  const rows = {};
  for (const [limited, perMinute, bySecond] of TRIALS) {
    const name = `${perMinute} ${limited} a minute${bySecond ? ', by the second' : ''}`;
    rows[name] = await trial(limited, perMinute, bySecond, signal);
  }
  console.table(rows);
  console.log('The targets: at least 95% of the rate, under 2% answered 429, and no run failed.');
  return Object.values(rows).every((row) => row['runs failed'] === 0);
}

async function trial(limited, perMinute, bySecond, signal) {
  const closers = [];
  try {
    let replies = 0;
    const script = () => slow(say('word'.repeat(100 + ((replies++ * 37) % 400))), 100);
    const claude = await startFakeClaude({ script, rateLimits: { [limited]: perMinute, bySecond } });
    closers.push(() => claude.close());
    const redis = await stores.redis();
    closers.push(() => redis.close());
    const client = await connect({ redisUrl: redis.url });
    closers.push(() => client.close());

    await client.pause();
    await Promise.all(Array.from({ length: WORKERS }, () => forkWorker(redis, claude, closers, signal)));
    const goal = (n) => ({ agent: 'reader', goal: 'text'.repeat(200 + ((n * 53) % 600)) });
    await Promise.all(Array.from({ length: GOALS }, (_, n) => client.enqueue(goal(n))));
    await client.resume();
    while (Date.now() < (claude.requests[0]?.at ?? Date.now()) + TRIAL_MS) await sleep(100, undefined, { signal });

    const calls = claude.requests.filter(({ at }) => at < claude.requests[0].at + TRIAL_MS);
    const used = calls.reduce((sum, { usage }) => sum + (usage ? USED[limited](usage) : 0), 0);
    const [refill, bucket] = [(perMinute * TRIAL_MS) / 60_000, bySecond ? perMinute / 60 : perMinute];
    return {
      calls: calls.length,
      '% of the rate': percent(used, refill),
      '% of the rate and the full bucket': percent(used, refill + bucket),
      '% answered 429': percent(calls.filter(({ status }) => status === 429).length, calls.length),
      'runs failed': (await client.list({ status: 'failed' })).items.length,
    };
  } finally {
    for (const close of closers.reverse()) await close();
  }
}

async function forkWorker(redis, claude, closers, signal) {
  const worker = fork(FILE, [redis.url, claude.url], { env: { NODE_ENV: 'production', STEPHERD_LOG_LEVEL: 'silent' } });
  const closed = once(worker, 'close');
  closers.push(() => Promise.all([closed, worker.kill('SIGKILL')]));
  await once(worker, 'message', { signal });
}

function percent(part, whole) {
  return Number(((100 * part) / whole).toFixed(1));
}

if (process.argv[1] === FILE) {
  process.on('disconnect', () => process.exit());
  const [redisUrl, baseUrl] = process.argv.slice(2);
  const agent = defineAgent({ name: 'reader', model: 'claude-opus-5-6', system: 'Sum up the text.' });
  await startWorker({ agents: [agent], redisUrl, baseUrl, apiKey: 'scripted' });
  process.send('ready');
}
