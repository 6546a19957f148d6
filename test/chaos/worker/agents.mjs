import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { defineAgent, defineTool, subagent } from 'stepherd';
import { z } from 'zod';
import { effectOf } from './ledger.mjs';

const TOOL_TIMEOUT_MS = 2500;

/** Each version rewords the prompts. An odd one also lacks `legacy`, and has other schemas for `note` and `pay`. */
export function agentsOf(version, { ledger, folder, lockMs }) {
  const isOdd = version % 2 === 1;

  const misdeeds = {
    hang: () => new Promise(() => {}),
    block: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3 * lockMs),
    throw: () =>
      new Promise(() => {
        setImmediate(() => {
          ledger.write({ event: 'dying' });
          throw new Error('Thrown outside the promise');
        });
      }),
    die() {
      ledger.write({ event: 'dying' });
      process.kill(process.pid, 'SIGKILL');
    },
  };

  /** Only `die` happens at every attempt. */
  function misbehave(how, tool, run) {
    const marker = join(folder, `${run}-${tool}`);
    if (how !== 'die' && existsSync(marker)) return;
    writeFileSync(marker, '');
    ledger.write({ event: 'misdeed', run });
    return misdeeds[how]();
  }

  const tool = (name, effect, fields = {}, more = {}) =>
    defineTool({
      name,
      description: `Version ${version}.`,
      input: z.object({ n: z.int(), misdeed: z.string().optional(), ...fields }),
      effect,
      timeoutMs: TOOL_TIMEOUT_MS,
      async execute(input, { runId, callId, idempotencyKey: key }) {
        const { n, by, large, misdeed } = input;
        if (effect !== 'read')
          ledger.write({ event: effect, effect: effectOf(runId, name, input), key, callId, by, large });
        await (misdeed ? misbehave(misdeed, name, runId) : sleep(2));
        // Now and then, a result that is stored in pieces.
        return { n, bulk: crc32(runId + callId) % 1000 === 0 ? 'bulk'.repeat(300_000) : undefined };
      },
      toModel: (result) => result.n ?? result,
      ...more,
    });

  const payment = {
    by: z.string().optional(),
    large: z.boolean().optional(),
    ...(isOdd && { currency: z.string().default('EUR') }),
  };
  const tools = [
    tool('look', 'read'),
    tool('note', 'idempotent', isOdd ? { why: z.string() } : {}),
    tool('charge', 'keyed'),
    tool('pay', 'once', payment, { needsApproval: ({ large }) => large === true }),
    tool('refund', 'once', { order: z.string() }, { key: ({ order }) => order }),
    tool('nap', 'read', { ms: z.int() }, { execute: nap }),
    ...(isOdd ? [] : [tool('legacy', 'read')]),
  ];
  const system = `Follow the plan. Version ${version}.`;
  const agent = (name, tools) => defineAgent({ name, model: 'claude-opus-5-6', system, tools, maxTokens: 1000 });
  const deputy = subagent(agent('deputy', tools), { description: `Version ${version}.` });
  // The backlog has an agent of its own, or its rows would wait until the goals had stopped coming.
  return ['clerk', 'sorter'].map((name) => agent(name, [...tools, deputy]));
}

function nap({ n, ms }, ctx) {
  ctx.sleep(ms);
  return n;
}
