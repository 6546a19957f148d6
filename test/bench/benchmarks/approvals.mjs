// Two fleets stand side by side, each a Redis and a worker process: one with no runs, and one whose runs all wait.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { connect, defineAgent, defineTool, startWorker } from 'stepherd';
import { callTool, say, startFakeClaude } from 'stepherd/testing';
import { z } from 'zod';
import { inLanes, inScene } from '../scene.mjs';
import { stores } from '../stores.mjs';
import { percentile, round } from '../timing.mjs';
import { cpuMeter } from '../usage.mjs';

const [RUNS, AT_ONCE, PAGE, APPROVALS] = [10_000, 100, 100, 300];
// After a burst of work, Node collects its garbage and the sweeper looks once more at what it handed over.
const [SETTLE_MS, IDLE_MS] = [15_000, 10_000];
const FILE = fileURLToPath(import.meta.url);

export const about = 'what runs that wait for approval cost, and how soon an approved one moves on';

export function run({ limitMs, signal: interrupted }) {
  return inScene({ signal: interrupted, limitMs: limitMs + SETTLE_MS + IDLE_MS }, async (scene) => {
    const { signal } = scene;
    const script = ({ step }) => (step === 1 ? callTool('pay') : say('Paid.'));
    const claude = scene.own(await startFakeClaude({ script }));
    const empty = await startFleet(claude, scene);
    const full = await startFleet(claude, scene);

    await park(full.client, signal);
    await compareAtRest({ 'no runs': empty, [`${RUNS} waiting`]: full }, signal);
    await timeApprovals(full, await timePaging(full.client), signal);
  });
}

async function startFleet(claude, { own, fork, signal }) {
  const redis = own(await stores.redis());
  const worker = fork(FILE, [redis.url, claude.url], { env: { STEPHERD_LOG_LEVEL: 'silent' } });
  await once(worker, 'message', { signal });
  return { redis, worker, client: own(await connect({ redisUrl: redis.url })) };
}

function park(client, signal) {
  return inLanes(RUNS, AT_ONCE, async (invoice) => {
    const { id } = await client.enqueue({ agent: 'payer', goal: `Pay invoice ${invoice}.` });
    const { status, reason } = await client.wait(id, { signal });
    if (reason !== 'approval') throw new Error(`a run is ${status} (${reason})`);
  });
}

async function compareAtRest(fleets, signal) {
  await sleep(SETTLE_MS, undefined, { signal });
  const meters = Object.values(fleets).map(({ worker, redis }) => [worker.pid, redis.pid].map(cpuMeter));
  await sleep(IDLE_MS, undefined, { signal });
  const percents = meters.map((pair) => pair.map((used) => round((100 * used()) / IDLE_MS)));

  const rows = {};
  for (const [index, [name, { client, redis }]] of Object.entries(fleets).entries()) {
    const { workers } = await client.status();
    rows[name] = {
      'slots in use': workers[0].agents[0].active,
      jobs: await client.store.queue('payer').getJobCountByTypes('waiting', 'prioritized', 'delayed', 'active'),
      'worker, % of a core': percents[index][0],
      'Redis, % of a core': percents[index][1],
      'stored, MB': round((await redis.bytes()) / 2 ** 20),
    };
  }
  console.table(rows);
}

async function timePaging(client) {
  const [runs, times] = [[], []];
  for (let page; page?.cursor !== null; ) {
    const started = performance.now();
    page = await client.list({ status: 'waiting', reason: 'approval', limit: PAGE, cursor: page?.cursor });
    times.push(performance.now() - started);
    runs.push(...page.items);
  }
  const distinct = new Set(runs.map(({ id }) => id)).size;
  if (runs.length !== RUNS || distinct !== RUNS)
    throw new Error(`the pages held ${runs.length} runs, ${distinct} distinct`);
  console.log(`Listing, ${times.length} pages of ${PAGE}: ${spread(times)}`);
  return runs;
}

/** One at a time, as people do, so that each finds the worker asleep. */
async function timeApprovals({ client, worker }, runs, signal) {
  const times = [];
  for (const { id, pending } of runs.slice(0, APPROVALS)) {
    const started = monotonicMs();
    const [[paid]] = await Promise.all([once(worker, 'message', { signal }), client.approve(id, pending[0].callId)]);
    times.push(paid - started);
    await client.wait(id, { until: 'ended', signal });
    await sleep(10);
  }
  console.log(`From approve to the tool starting, ${APPROVALS} times: ${spread(times)} (the target is 100 ms)`);
}

function spread(times) {
  const at = (share) => round(percentile(times, share));
  return `median ${at(0.5)} ms, p99 ${at(0.99)} ms, longest ${at(1)} ms`;
}

/** The same clock in every process of a machine. */
function monotonicMs() {
  return Number(process.hrtime.bigint()) / 1e6;
}

async function beTheWorker(redisUrl, baseUrl) {
  process.on('disconnect', () => process.exit());
  const pay = defineTool({
    name: 'pay',
    description: 'Pays the invoice.',
    input: z.object({}),
    effect: 'once',
    needsApproval: true,
    execute: () => process.send(monotonicMs()),
  });
  const agent = defineAgent({ name: 'payer', model: 'claude-opus-5-6', system: 'Pay invoices.', tools: [pay] });
  await startWorker({ agents: [agent], redisUrl, baseUrl, apiKey: 'scripted' });
  process.send('ready');
}

if (process.argv[1] === FILE) await beTheWorker(...process.argv.slice(2));
