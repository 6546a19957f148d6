// A worker process for `processes.ts`. Its agent has one tool for each effect, named for it.
import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineTool, startWorker, subagent } from 'stepherd';
import { z } from 'zod';

const { folder, graceMs, withChild, ...options } = JSON.parse(process.argv[2]);

async function execute(tool, { n = 0, ms = 0, hold, die, sleepMs }, { runId: run, idempotencyKey: key, sleep: delay }) {
  if (sleepMs) delay(sleepMs);
  const held = join(folder, `held-${encodeURIComponent(run)}-${n}`);
  const holds = hold && !existsSync(held);
  if (holds) writeFileSync(held, '');
  const record = (event) =>
    appendFileSync(join(folder, 'ledger'), `${JSON.stringify({ event, pid: process.pid, run, tool, n, key })}\n`);

  record('start');
  await sleep(ms);
  if (die) process.kill(process.pid, 'SIGKILL');
  while (holds && !existsSync(join(folder, 'released'))) await sleep(20);
  record('end');
  return { n, pid: process.pid };
}

const tools = ['read', 'idempotent', 'keyed', 'once'].map((effect) =>
  defineTool({
    name: effect,
    description: `Has the effect ${effect}.`,
    input: z.looseObject({}),
    effect,
    timeoutMs: 600_000,
    execute: (input, ctx) => execute(effect, input, ctx),
  }),
);
const agentOf = (name, tools) => defineAgent({ name, model: 'claude-opus-5-6', system: 'Help the customer.', tools });
const agent = agentOf('helper', withChild ? [subagent(agentOf('scout', tools), { description: 'Scouts.' })] : tools);
const worker = await startWorker({ agents: [agent], ...options });

// No `process.exit` after closing: a leaked handle must show.
process.on('SIGTERM', () => worker.close({ graceMs }));
process.stdin.on('end', () => process.exit(1)).resume();
process.stdin.unref();
console.log('ready');
