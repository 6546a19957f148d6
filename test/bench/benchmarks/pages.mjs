// Two fleets stand side by side, and each address is asked of them in turn, so that both meet the same noise.
// Both fill every page that is timed: 60 runs each completed, failed and waiting, and the rest queued.
import { defineAgent, defineTool } from 'stepherd';
import { callTool, fail, say, startTestFleet } from 'stepherd/testing';
import { z } from 'zod';
import { makeToken, startServer } from '../../../dist/server/index.js';

const [SIZES, OF_EACH, AT_ONCE, WARM_UP] = [[200, 200_000], 60, 500, 5];
const PATHS = [
  '/',
  '/?span=day',
  '/runs',
  '/runs?status=failed',
  '/runs?agent=payer&status=completed',
  '/runs?id=answer-0',
  '/runs/answer-0',
  '/inbox',
  '/dead-letters',
  '/v1/runs',
  '/v1/runs?status=waiting&reason=approval',
  '/board/api/queues?activeQueue=dead%20letters',
];

export const about =
  'what each page and list costs with 200,000 stored runs, against 200 (the target is at most twice)';

export async function run({ repeat = 40, signal }) {
  const closers = [];
  try {
    const sites = [];
    for (const size of SIZES) sites.push(await startSite(size, closers, signal));
    const rows = {};
    for (const path of PATHS) {
      const times = sites.map(() => []);
      for (let round = 0; round < WARM_UP + repeat; round += 1) {
        for (const [index, time] of sites.entries()) times[index].push(await time(path));
      }
      const [few, many] = times.map((each) => each.slice(WARM_UP).sort((a, b) => a - b)[Math.floor(repeat / 2)]);
      rows[path] = { '200 runs, median ms': round(few), '200,000 runs': round(many), ratio: round(many / few) };
    }
    console.table(rows);
    return true;
  } catch (error) {
    console.log(`Did not finish: ${error.message}`);
    return false;
  } finally {
    for (const close of closers.reverse()) await close();
  }
}

/** Gives a function that times one request. */
async function startSite(size, closers, signal) {
  const pay = defineTool({
    name: 'pay',
    description: 'Pays the invoice.',
    input: z.object({}),
    effect: 'once',
    needsApproval: true,
    execute: () => 'paid',
  });
  const turns = { answer: say('Done.'), fail: fail(400), pay: callTool('pay') };
  const fleet = await startTestFleet({
    agents: [defineAgent({ name: 'payer', model: 'claude-opus-5-6', system: 'Pay invoices.', tools: [pay] })],
    script: ({ goal }) => turns[goal],
  });
  closers.push(() => fleet.close());
  for (const goal of Object.keys(turns)) {
    await Promise.all(Array.from({ length: OF_EACH }, (_, n) => fleet.run(goal, { id: `${goal}-${n}` })));
  }
  await fleet.workers[0].close();
  for (let left = size - 3 * OF_EACH; left > 0; left -= AT_ONCE) {
    signal.throwIfAborted();
    const goals = Array.from({ length: Math.min(left, AT_ONCE) }, () => ({ agent: 'payer', goal: 'answer' }));
    await Promise.all(goals.map((goal) => fleet.enqueue(goal)));
  }

  const operator = makeToken();
  const server = await startServer({ fleet, port: 0, tokens: { operator } });
  closers.push(() => server.close());
  return async (path) => {
    const started = performance.now();
    const response = await fetch(server.url + path, { headers: { authorization: `Bearer ${operator}` }, signal });
    await response.arrayBuffer();
    if (!response.ok) throw new Error(`${path} answered ${response.status}`);
    return performance.now() - started;
  };
}

function round(number) {
  return Number(number.toFixed(2));
}
