// One worker is inside a step of every run when it is signalled. Another stands idle, and takes them over.
import { fork } from 'node:child_process';
import { on, once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { connect, defineAgent, defineTool, startWorker } from 'stepherd';
import { callTool, say, startFakeClaude } from 'stepherd/testing';
import { z } from 'zod';
import { stores } from '../stores.mjs';

const RUNS = 32;
// A lock is renewed every few seconds, so each trial signals at another moment of that cycle.
const RENEWAL_MS = 7500;
const FILE = fileURLToPath(import.meta.url);

const ENDINGS = {
  SIGKILL: { from: 'the kill', targetMs: 20_000, begins: async () => performance.now() },
  // The worker first waits out its grace period, in case the steps end by themselves.
  SIGTERM: {
    from: 'the hand-back',
    targetMs: 1000,
    begins: (worker, signal) => hear(worker, 'interrupted', 1, signal),
  },
};

export const about = "with the default settings, how soon a stopped worker's runs go on elsewhere";

export async function run({ repeat = 3, limitMs, signal: interrupted }) {
  const rows = {};
  try {
    for (const [name, { from, targetMs }] of Object.entries(ENDINGS)) {
      const times = [];
      for (let index = 0; index < repeat; index += 1) {
        const signal = AbortSignal.any([interrupted, AbortSignal.timeout(limitMs)]);
        setMaxListeners(0, signal);
        times.push(Math.round(await trial(name, (RENEWAL_MS * index) / repeat, signal)));
      }
      rows[name] = { from, [`until all ${RUNS} resume, ms`]: times.join(', '), 'target, ms': targetMs };
    }
  } catch (error) {
    console.log(`Did not finish: ${error.message}`);
    return false;
  }
  console.table(rows);
  return true;
}

async function trial(ending, afterMs, signal) {
  const closers = [];
  try {
    const claude = await startFakeClaude({ script: ({ step }) => (step === 1 ? callTool('look') : say('Done.')) });
    const redis = await stores.redis();
    const client = await connect({ redisUrl: redis.url });
    closers.push(claude, redis, client);
    const start = async (role) => {
      const worker = fork(FILE, [role, redis.url, claude.url], { env: { STEPHERD_LOG_LEVEL: 'silent' } });
      const closed = once(worker, 'close');
      closers.push({ close: () => Promise.all([worker.kill('SIGKILL'), closed]) });
      await hear(worker, 'ready', 1, signal);
      return worker;
    };

    const first = await start('hangs');
    const ids = Array.from({ length: RUNS }, (_, index) => `run-${index}`);
    const goals = ids.map((id) => client.enqueue({ id, agent: 'looker', goal: 'Look.' }));
    await Promise.all([hear(first, 'called', RUNS, signal), ...goals]);
    const second = await start('answers');
    await sleep(afterMs, undefined, { signal });

    first.kill(ending);
    const [began, resumed] = await Promise.all([
      ENDINGS[ending].begins(first, signal),
      hear(second, 'called', RUNS, signal),
    ]);
    const runs = await Promise.all(ids.map((id) => client.wait(id, { signal })));
    if (runs.some(({ status }) => status !== 'completed')) throw new Error('a run did not complete');
    return resumed - began;
  } finally {
    for (const opened of closers.reverse()) await opened.close();
  }
}

/** Gives the time at which the worker has said `word` this many times. */
async function hear(worker, word, times, signal) {
  let heard = 0;
  for await (const [said] of on(worker, 'message', { signal })) {
    if (said === word && ++heard === times) return performance.now();
  }
}

async function beTheWorker(role, redisUrl, baseUrl) {
  process.on('disconnect', () => process.exit());
  const look = defineTool({
    name: 'look',
    description: 'Looks.',
    input: z.object({}),
    effect: 'read',
    async execute(_input, { signal }) {
      process.send('called');
      if (role === 'hangs') await once(signal, 'abort').then(() => process.send('interrupted'));
    },
  });
  const agent = defineAgent({ name: 'looker', model: 'claude-opus-5-6', system: 'Look.', tools: [look] });
  const worker = await startWorker({ agents: [agent], redisUrl, baseUrl, apiKey: 'scripted' });
  process.on('SIGTERM', () => worker.close());
  process.send('ready');
}

if (process.argv[1] === FILE) await beTheWorker(...process.argv.slice(2));
