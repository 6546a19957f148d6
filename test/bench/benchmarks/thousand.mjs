// One long run, whose window fills many times. Its steps must not grow dearer as its record does.

import { pino } from 'pino';
import { connect, defineAgent, defineTool, startWorker } from 'stepherd';
import { callTool, say, startFakeClaude } from 'stepherd/testing';
import { z } from 'zod';
import { stores } from '../stores.mjs';

const [STEPS, WINDOW, RESULT] = [1000, 8000, 'word'.repeat(250)];
const SPANS = [
  [50, 100],
  [STEPS - 51, STEPS - 1],
];

export const about = `one run of ${STEPS} steps in a window of ${WINDOW} tokens: its early steps against its last`;

export async function run({ signal, limitMs }) {
  const closers = [];
  try {
    const redis = await stores.redis();
    closers.push(() => redis.close());
    const client = await connect({ redisUrl: redis.url });
    closers.push(() => client.close());
    const marks = new Map();
    const claude = await startFakeClaude({ script: scriptThatMarks(marks, client), contextWindow: WINDOW });
    closers.push(() => claude.close());
    const place = { redisUrl: redis.url, baseUrl: claude.url, apiKey: 'scripted' };
    const worker = await startWorker({ agents: [reader], logger: pino({ level: 'silent' }), ...place });
    closers.push(() => worker.close());

    const { id } = await client.enqueue({ agent: 'reader', goal: 'Read every page.' });
    const { status, steps } = await client.wait(id, { signal, timeoutMs: limitMs });
    const summaries = (await client.timeline(id)).events.filter(({ step }) => step?.summary).length;
    console.log(`It ended as ${status}, after ${steps} steps and ${summaries} summaries.`);
    return status === 'completed' && report(marks);
  } finally {
    for (const close of closers.reverse()) await close();
  }
}

const read = defineTool({
  name: 'read',
  description: 'Reads a page.',
  input: z.object({ page: z.int() }),
  effect: 'read',
  execute: () => RESULT,
});
const reader = defineAgent({ name: 'reader', model: 'claude-opus-5-6', tools: [read], maxSteps: STEPS, maxUsd: 100 });

function scriptThatMarks(marks, client) {
  let page = 0;
  return async ({ lastTurn }) => {
    if (lastTurn) return say(`I have read ${page} pages.`);
    page += 1;
    if (SPANS.flat().includes(page)) marks.set(page, await measure(client));
    return page < STEPS ? callTool('read', { page }) : say('Done.');
  };
}

async function measure({ store }) {
  const stats = await store.redis.info('stats');
  const stat = (name) => Number(new RegExp(`^total_${name}:(\\d+)`, 'm').exec(stats)[1]);
  const bytes = stat('net_input_bytes') + stat('net_output_bytes');
  return { ms: performance.now(), 'Redis bytes': bytes, 'Redis commands': stat('commands_processed') };
}

function report(marks) {
  const rows = Object.keys(marks.get(SPANS[0][0])).map((name) => {
    const [early, last] = SPANS.map(([from, to]) => (marks.get(to)[name] - marks.get(from)[name]) / (to - from));
    const round = (figure) => Number(figure.toFixed(2));
    return { 'a step': name, 'steps 50 to 100': round(early), 'the last 50': round(last), ratio: round(last / early) };
  });
  console.table(rows);
  console.log('The target: no ratio above 2.');
  return rows.every(({ ratio }) => ratio <= 2);
}
