// The CLI takes a file in and writes it out again, with no worker. Then a worker meets a live goal behind many rows.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { defineAgent } from 'stepherd';
import { say, startTestFleet } from 'stepherd/testing';
import { stores } from '../stores.mjs';
import { peakMb } from '../usage.mjs';

const [ROWS, AT_ONCE, ROWS_AHEAD, SLOTS] = [1_000_000, 1000, 100_000, 8];
const CLI = fileURLToPath(new URL('../../../dist/cli/main.js', import.meta.url));
const FORMATS = {
  csv: { header: 'id,subject,body\n', line: (row) => Object.values(row).join(',') },
  jsonl: { header: '', line: JSON.stringify },
};

export const about = 'how fast a million rows go in and out, in how much memory, and whether a live goal waits';

export async function run({ limitMs, signal: interrupted }) {
  const folder = await mkdtemp(join(tmpdir(), 'bench-'));
  const limited = () => AbortSignal.any([interrupted, AbortSignal.timeout(limitMs)]);
  try {
    const table = {};
    for (const format of Object.keys(FORMATS)) {
      table[format] = await withRedis((redis) => throughCli(redis, format, folder, limited));
    }
    table['bare addBulk'] = await withRedis((redis) => addBulk(redis, limited()));
    console.table(table);
    console.log('The targets: as many rows a second as addBulk, 300 MB, 1,000 bytes a row and 50 ms.');
    return await timeLiveGoal(limited());
  } catch (error) {
    console.log(`Did not finish: ${error.message}`);
    return false;
  } finally {
    await rm(folder, { recursive: true });
  }
}

function rowAt(index) {
  const body = `Order ${index} came late and the box was open. Please tell me what you can do about it.`;
  return { id: `T-${index}`, subject: `Late order ${index}`, body };
}

function* chunks(count) {
  for (let from = 0; from < count; from += AT_ONCE) yield Array.from({ length: AT_ONCE }, (_, at) => rowAt(from + at));
}

async function withRedis(trial) {
  const redis = await stores.redis();
  const client = new Redis(redis.url);
  try {
    await client.config('SET', 'slowlog-log-slower-than', 1000, 'slowlog-max-len', 100_000);
    const figures = await trial({ ...redis, client });
    const micros = (await client.slowlog('GET', -1)).reduce((most, [, , took]) => Math.max(most, took), 0);
    return { ...figures, 'longest command, ms': Math.round(micros / 1000) };
  } finally {
    client.disconnect();
    await redis.close();
  }
}

async function intakeFigures(redis, ms) {
  let textBytes = 0;
  for (let index = 0; index < ROWS; index += 1) textBytes += Object.values(rowAt(index)).join('').length;
  return {
    'in, rows/s': Math.round((1000 * ROWS) / ms),
    'bytes a row beyond its text': Math.round(((await redis.bytes()) - textBytes) / ROWS),
  };
}

async function addBulk(redis, signal) {
  const queue = new Queue('bare', { connection: redis.client });
  const started = performance.now();
  for (const rows of chunks(ROWS)) {
    signal.throwIfAborted();
    await queue.addBulk(rows.map((data) => ({ name: 'row', data })));
  }
  const ms = performance.now() - started;
  await queue.close();
  return intakeFigures(redis, ms);
}

async function throughCli(redis, format, folder, limited) {
  const { header, line } = FORMATS[format];
  const [input, output] = [join(folder, `in.${format}`), join(folder, `out.${format}`)];
  await pipeline(function* () {
    yield header;
    for (const rows of chunks(ROWS)) yield `${rows.map((row) => line(row)).join('\n')}\n`;
  }, createWriteStream(input));

  const cli = (...args) => runCli(args, { cwd: folder, env: { REDIS_URL: redis.url }, signal: limited() });
  const intake = await cli('start', input, '--agent', 'classify', '--name', 'big', '--max-usd', '1', '--no-wait');
  const figures = await intakeFigures(redis, intake.ms);
  const exported = await cli('export', 'big', output);

  let lines = header ? -1 : 0;
  for await (const text of createReadStream(output, 'latin1')) lines += text.split('\n').length - 1;
  if (lines !== ROWS) throw new Error(`the export has ${lines} rows: ${intake.said}${exported.said}`);
  return {
    ...figures,
    'in, MB': intake.mb,
    'out, rows/s': Math.round((1000 * ROWS) / exported.ms),
    'out, MB': exported.mb,
  };
}

async function runCli(args, options) {
  const started = performance.now();
  const child = spawn(process.execPath, [CLI, 'backlog', ...args], { ...options, stdio: ['ignore', 'ignore', 'pipe'] });
  let [mb, said] = [0, ''];
  child.stderr.on('data', (text) => {
    said += text;
  });
  const sampler = setInterval(() => {
    mb = Math.max(mb, Math.round(peakMb(child.pid)) || 0);
  }, 50);
  await once(child, 'close').finally(() => clearInterval(sampler));
  return { ms: performance.now() - started, mb, said };
}

/** Every slot is held by a row. One is then freed, and the next request should be the live goal's. */
async function timeLiveGoal(signal) {
  const held = [];
  let answered = 0;
  let next;
  const script = async ({ goal }) => {
    if (held.length === SLOTS) next ??= { goal, at: performance.now() };
    if (++answered > 5) await new Promise((free) => held.push(free));
    return say('Done.');
  };
  const agent = defineAgent({ name: 'classify', model: 'claude-opus-5-6', system: 'Classify the ticket.' });
  const fleet = await startTestFleet({ agents: [agent], script, concurrency: SLOTS });
  try {
    await fleet.backlogs.start({ name: 'big', agent: 'classify', maxUsd: 1000, rows: [...chunks(ROWS_AHEAD)].flat() });
    while (held.length < SLOTS) await sleep(10, undefined, { signal });
    await fleet.enqueue({ agent: 'classify', goal: 'Live' });
    const freed = performance.now();
    held[0]();
    while (!next) await sleep(10, undefined, { signal });

    const who = next.goal === 'Live' ? 'the live goal' : 'a row, and not the live goal,';
    console.log(
      `Behind ${ROWS_AHEAD} rows, ${who} was asked ${Math.round(next.at - freed)} ms after a slot came free.`,
    );
    return next.goal === 'Live';
  } finally {
    await fleet.close();
  }
}
