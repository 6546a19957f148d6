import { setTimeout as sleep } from 'node:timers/promises';
import { reply, say, startFakeClaude } from 'stepherd/testing';
import { watchChildren } from '../race/children.mjs';
import { stores } from '../stores.mjs';
import { sum } from '../usage.mjs';

const [GOALS, STEPS, COLD_RUNS] = [2000, 10, 200];
const DEFAULT_CONCURRENCY = 32;
// The fake counts four bytes a token. What is missing from 3,000, 500 and 1,000 is the tool, the call and their framing.
const text = (tokens) => 'word'.repeat(tokens);
const TEXTS = { system: text(2955), goal: text(1500), result: text(990) };
const [WITH_CALL, ANSWER] = [text(468), text(500)];

export const about = 'what the prompt cache saves, by the bill of the fake Claude';

export async function run(limits) {
  return [await burst(limits), await coldStart(limits)].every(Boolean);
}

async function burst(limits) {
  const fifo = { name: 'bullmq', concurrency: DEFAULT_CONCURRENCY };
  const pass = await trial({ ...fifo, steps: 1, bursts: [GOALS] }, limits);
  const cacheTtlMs = Math.round(pass.ms / 4);
  console.log(
    `${GOALS} goals of ${STEPS} steps at once. A FIFO pass takes ${pass.ms} ms; the cache lives ${cacheTtlMs} ms.`,
  );

  // Alone, a run misses nothing. Only the first pays for the prefix.
  const first = await trial({ ...fifo, bursts: [1] }, limits);
  const two = await trial({ ...fifo, bursts: [1, 1] }, limits);
  const bestUsd = first.usd + (GOALS - 1) * (two.usd - first.usd);
  const theirs = await trial({ ...fifo, cacheTtlMs, bursts: [GOALS] }, limits);
  const ours = await trial({ name: 'stepherd', cacheTtlMs, bursts: [GOALS] }, limits);

  const row = (usd) => ({
    dollars: round(usd, 2),
    '÷ FIFO': round(usd / theirs.usd, 3),
    '÷ every hit': round(usd / bestUsd, 3),
  });
  const measured = ({ usd, ms, calls, read, input, output }) => ({
    ...row(usd),
    '% read from cache': round((100 * read) / input, 1),
    'tokens in a call': round(input / calls, 0),
    out: round(output / calls, 0),
    seconds: round(ms / 1000, 1),
  });
  console.table({
    stepherd: measured(ours),
    'FIFO loop': measured(theirs),
    'every hit': row(bestUsd),
    'no cache': row(theirs.listUsd),
  });
  console.log('The targets: at most 0.5 of the FIFO loop, and 1.1 of the bill with every hit.');
  return ours.usd <= 0.5 * theirs.usd && ours.usd <= 1.1 * bestUsd;
}

async function coldStart(limits) {
  const cold = async (name, workers) => {
    const bursts = [COLD_RUNS / workers];
    const setting = { name, workers, bursts, concurrency: COLD_RUNS / workers, steps: 1, firstByteMs: 2000 };
    const { misses, usd, ms } = await trial(setting, limits);
    return { 'times the prefix was paid for': misses, dollars: round(usd, 2), seconds: round(ms / 1000, 1) };
  };
  console.log(`\n${COLD_RUNS} one-step runs at once on a cold cache. A response begins after 2 s.`);
  const [one, four] = [await cold('stepherd', 1), await cold('stepherd', 4)];
  console.table({ stepherd: one, 'stepherd, four workers': four, 'FIFO loop': await cold('bullmq', 1) });
  console.log('The target: once for each worker process.');
  return one['times the prefix was paid for'] === 1 && four['times the prefix was paid for'] <= 4;
}

/** Each worker is given each of `bursts` in turn, with a new fake Claude and a new Redis. */
async function trial(setting, limits) {
  const { name, concurrency, bursts, cacheTtlMs, workers = 1, steps = STEPS, firstByteMs = 50 } = setting;
  async function script({ body, step }) {
    // The fake keeps every request, and these histories would come to a gigabyte.
    body.messages = [];
    await sleep(firstByteMs);
    const call = { type: 'tool_use', name: 'read_page', input: { page: step } };
    return step < steps ? reply({ content: [{ type: 'text', text: WITH_CALL }, call] }) : say(ANSWER);
  }
  const claude = await startFakeClaude({ script, cacheTtlMs });
  const redis = await stores.redis();
  const children = watchChildren(limits);
  try {
    const started = Array.from({ length: workers }, (_, index) =>
      children.start('burst-worker', [JSON.stringify({ name, url: redis.url, concurrency, index, ...TEXTS })], {
        env: { NODE_ENV: 'production', ANTHROPIC_API_KEY: 'scripted', ANTHROPIC_BASE_URL: claude.url },
        stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      }),
    );
    await Promise.all(started.map((worker) => worker.hear()));
    for (const runs of bursts) await Promise.all(started.map((worker) => worker.ask({ runs })));

    const totals = totalsOf(claude);
    const expected = sum(bursts) * workers * steps;
    if (totals.calls !== expected) throw new Error(`${name} made ${totals.calls} calls, and not ${expected}`);
    return totals;
  } catch (error) {
    throw children.signal.reason ?? error;
  } finally {
    await children.stop();
    await Promise.all([claude.close(), redis.close()]);
  }
}

function totalsOf({ requests, bill }) {
  const usages = requests.map(({ usage }) => usage);
  const total = (key) => sum(usages.map((usage) => usage[key]));
  const read = total('cache_read_input_tokens');
  const { totalUsd, listUsd } = bill();
  return {
    usd: totalUsd,
    listUsd,
    ms: Date.now() - requests[0].at,
    calls: usages.length,
    misses: usages.filter((usage) => usage.cache_read_input_tokens === 0).length,
    read,
    input: read + total('cache_creation_input_tokens') + total('input_tokens'),
    output: total('output_tokens'),
  };
}

const round = (number, digits) => Number(number.toFixed(digits));
