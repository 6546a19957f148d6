import { defineAgent, defineTool } from 'stepherd';
import { callTool, say, startTestFleet } from 'stepherd/testing';
import { z } from 'zod';

export const about = 'what backlogs cost in Message Batches, by the bill of the fake Claude';

export async function run({ signal }) {
  let met = true;
  for (const measure of [halfPrice, deadline, estimate('live'), estimate('batch'), tightCap]) {
    const { ok, figures } = await measure(signal);
    console.log(`${ok ? 'met   ' : 'MISSED'} ${figures}`);
    met &&= ok;
  }
  return met;
}

const text = (tokens, start = '') => start.padEnd(tokens * 4, ' word');
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const rowsOf = (count, tokens) => Array.from({ length: count }, (_, n) => ({ text: text(tokens(n), `${n}`) }));
const varied = (n) => 100 + ((n * 37) % 200);

const look = defineTool({
  name: 'look',
  description: 'Looks a record up.',
  input: z.object({ step: z.number() }),
  effect: 'read',
  execute: () => text(500),
});
const threeSteps = {
  agent: { system: text(3000), tools: [look] },
  script: ({ step, goal }) => (step < 3 ? callTool('look', { step }) : say(text(varied(Number.parseInt(goal, 10))))),
};

async function withFleet({ agent, script, batches }, use) {
  const agents = [defineAgent({ name: 'rows', model: 'claude-opus-5-6', ...agent })];
  const fleet = await startTestFleet({ agents, script, concurrency: 100, claude: { batches } });
  try {
    return await use(fleet, { name: 'bench', agent: 'rows', goal: '{{text}}', maxUsd: 1000, mode: 'batch' });
  } finally {
    await fleet.close();
  }
}

async function finish({ backlogs }, options, signal) {
  await backlogs.start(options);
  const backlog = await backlogs.wait(options.name, { signal });
  return { ...backlog, done: backlog.rows.completed === backlog.rows.total };
}

function halfPrice(signal) {
  return withFleet(threeSteps, async (fleet, options) => {
    const { done } = await finish(fleet, { ...options, rows: rowsOf(500, varied) }, signal);
    const { totalUsd, listUsd } = fleet.claude.bill();
    const share = totalUsd / listUsd;
    const figures = `500 three-step rows cost ${percent(share)} of the same calls uncached and live (at most 55%)`;
    return { ok: done && share <= 0.55, figures };
  });
}

function deadline(signal) {
  const batches = { endAfterMs: Infinity, cancelMs: 1000, doneShare: 0.3 };
  return withFleet({ ...threeSteps, batches }, async (fleet, options) => {
    const { done, finishBy } = await finish(
      fleet,
      { ...options, rows: rowsOf(200, varied), finishInMs: 60_000 },
      signal,
    );
    const spareMs = Date.parse(finishBy) - Date.now();
    const figures = `200 three-step rows, whose batch never ends, finish ${spareMs} ms before a deadline of 60 s`;
    return { ok: done && spareMs >= 0 && fleet.claude.batches.length > 0, figures };
  });
}

function estimate(mode) {
  return (signal) =>
    withFleet(threeSteps, async (fleet, options) => {
      const backlog = { ...options, mode, rows: rowsOf(500, varied) };
      const { likely } = (await fleet.backlogs.estimate({ ...backlog, signal })).backlog.forecast[mode].usd;
      const { done } = await finish(fleet, backlog, signal);
      const { totalUsd } = fleet.claude.bill();
      const error = Math.abs(likely / totalUsd - 1);
      const figures = `${mode}: an estimate of $${likely.toFixed(2)} is ${percent(error)} from the bill of $${totalUsd.toFixed(2)} (at most 15%)`;
      return { ok: done && error <= 0.15, figures };
    });
}

function tightCap(signal) {
  const count = 50_000;
  const maxUsd = (1.2 * count * (300 * 2 + 400 * 10)) / 1e6;
  return withFleet({ agent: { system: text(100) }, script: () => say(text(400)) }, async (fleet, options) => {
    const began = Date.now();
    const { done } = await finish(fleet, { ...options, maxUsd, rows: rowsOf(count, () => 200) }, signal);
    const { batches } = fleet.claude;
    const { totalUsd } = fleet.claude.bill();
    // Counts every batch, so also any that ran side by side.
    const sizes = batches.map(({ requests }) => requests.length).join(', ');
    const figures =
      `${count} one-step rows cost $${totalUsd.toFixed(2)} under a cap of $${maxUsd.toFixed(2)}, ` +
      `in ${batches.length} batches (at most 8) of ${sizes}, and ${Math.round((Date.now() - began) / 1000)} s`;
    return { ok: done && batches.length <= 8 && totalUsd <= maxUsd, figures };
  });
}
