import { randomUUID } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { defineAgent, defineTool, subagent, ToolError } from 'stepherd';
import { z } from 'zod';
import { effectOf } from './ledger.mjs';

const TOOL_TIMEOUT_MS = 2500;
/** Long enough for the next run of a group to overtake it, if that were let in. */
const POST_MS = 400;

class Boxed {
  #value;
  constructor(value) {
    this.#value = value;
  }
  open() {
    return this.#value;
  }
}

/** Each version rewords the prompts. An odd one also lacks `legacy`, and has other schemas for `note` and `pay`. */
export function agentsOf(version, { ledger, folder, lockMs }) {
  const isOdd = version % 2 === 1;

  const misdeeds = {
    hang: () => new Promise(() => {}),
    block: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3 * lockMs),
    throw: () =>
      new Promise(() => {
        setImmediate(() => {
          throw new Error('Thrown outside the promise');
        });
      }),
    reject: () => void sleep(1).then(() => Promise.reject(new Error('Left behind'))),
    die() {
      ledger.write({ event: 'dying' });
      process.kill(process.pid, 'SIGKILL');
    },
  };

  const markerOf = (name) => join(folder, encodeURIComponent(name));

  /** In any process. */
  function isFirstTime(name) {
    if (existsSync(markerOf(name))) return false;
    writeFileSync(markerOf(name), '');
    return true;
  }

  /** Each calls `act` if the effect is to happen, and none gives a result. */
  const mishaps = {
    reset(effect, act) {
      if (existsSync(markerOf(effect))) throw new ToolError('insufficient_funds', 'No funds are left.');
      act();
      writeFileSync(markerOf(effect), '');
      throw new Error('read ECONNRESET');
    },
    doubt(effect, act) {
      if (!isFirstTime(effect)) act();
      throw new Error('socket hang up');
    },
  };

  /** Only `die` happens at every attempt. */
  function misbehave(how, tool, run) {
    if (!isFirstTime(`${run}-${tool}`) && how !== 'die') return;
    ledger.write({ event: 'misdeed', run });
    return misdeeds[how]();
  }

  const tool = (name, effect, fields = {}, more = {}) =>
    defineTool({
      name,
      description: `Version ${version}.`,
      input: z.object({ n: z.int(), misdeed: z.string().optional(), mishap: z.string().optional(), ...fields }),
      effect,
      timeoutMs: TOOL_TIMEOUT_MS,
      async execute(input, { runId, callId, idempotencyKey: key, context: { tenant } }) {
        const { by, large, order, misdeed, mishap } = input;
        const n = input.n instanceof Boxed ? input.n.open() : input.n;
        const entry = { event: effect, effect: effectOf(runId, name, { n, order }), key, callId, by, large, tenant };
        const act = () => effect !== 'read' && ledger.write(entry);
        if (mishap) mishaps[mishap](entry.effect, act);
        act();
        await (misdeed ? misbehave(misdeed, name, runId) : sleep(name === 'post' ? POST_MS : 2));
        if (name === 'post') ledger.write({ event: 'posted', by });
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
    tool('wire', 'once', { n: z.int().transform((n) => new Boxed(n)) }),
    tool('stamp', 'once', { reference: z.string().default(randomUUID) }),
    tool('post', 'once', { by: z.string() }),
    tool('ping', 'read', {}, { execute: () => ({ status: 'pending', requestId: randomUUID() }) }),
    tool('nap', 'read', { ms: z.int() }, { execute: nap }),
    ...(isOdd ? [] : [tool('legacy', 'read')]),
  ];
  const system = `Follow the plan. Version ${version}.`;
  const agent = (name, tools, more) =>
    defineAgent({ name, model: 'claude-opus-5-6', system, tools, maxTokens: 1000, ...more });
  const helper = (name, tools) => subagent(agent(name, tools), { description: `Version ${version}.` });
  const deputy = helper('deputy', tools);
  const relays = ['mailer', 'texter'].map((name) =>
    helper(name, [tool('send', 'once', { about: z.string() }, { description: `Sends as the ${name}.` })]),
  );
  // The backlog has an agent of its own, or its rows would wait until the goals had stopped coming.
  const planners = ['clerk', 'sorter'].map((name) => agent(name, [...tools, deputy, ...relays]));
  return [...planners, agent('teller', [...tools, deputy], { groupConcurrency: 1 })];
}

function nap({ n, ms }, ctx) {
  ctx.sleep(ms);
  return n;
}
