import { number } from '../../../dist/base/figures.js';
import { script } from '../../../dist/store/lua/script.js';
import { SOURCES } from '../../../dist/store/lua/sources.js';
import { inLanes } from '../scene.mjs';
import { agentName } from './agents.mjs';

const [COPIES_AT_ONCE, WAITING, ROWS] = [1000, 60, 200];
// Of every ten runs, one is a dead letter.
const GOALS = ['fail', ...Array(9).fill('look')];

// The state machine's own functions put each copy into the indexes.
SOURCES['lua/copy.lua'] = `
  local deadLetters, runs, originals = require('lib/dead-letters'), require('lib/runs'), {}
  for i, id in ipairs(args.originals) do originals[i] = runs.load(id) end
  for n = args.from, args.to - 1 do
    local original = originals[n % #originals + 1]
    local run = { id = 'copy-' .. n, agent = original.agent, status = original.status, reason = original.reason, order = runs.stamp() }
    for _, kind in ipairs({ 'run', 'journal' }) do redis.call('COPY', key(kind, original.id), key(kind, run.id)) end
    redis.call('HSET', key('run', run.id), 'uid', run.id, 'order', run.order)
    runs.index(run, 1)
    if run.status == 'failed' then deadLetters.add(run.id, run.agent, run.reason)
    else redis.call('ZADD', key('ended'), now(), run.id) end
  end`;
const copy = script('copy', { args: { from: 'number', to: 'number', originals: 'list' } });

/** Has every agent complete a run and fail one, and copies those. Also makes enough of the rest to fill a page. */
export async function fill(site, runs) {
  const { fleet, agents, signal } = site;
  const started = performance.now();
  // A rewrite of the append-only file would take a core for a while, at a time of its own choosing.
  await fleet.store.redis.config('SET', 'auto-aof-rewrite-percentage', 0, 'save', '');

  const originals = [];
  await inLanes(agents, 10, async (index) => {
    const ids = {};
    for (const goal of new Set(GOALS)) ids[goal] = (await site.run(goal, agentName(index))).id;
    originals.push(...GOALS.map((goal) => ids[goal]));
  });
  for (let from = 0; from < runs; from += COPIES_AT_ONCE) {
    signal.throwIfAborted();
    await copy(fleet.store, { from, to: Math.min(from + COPIES_AT_ONCE, runs), originals });
  }

  await inLanes(WAITING, 10, () => site.run('pay'));
  await startBacklog(site, 'invoices', ROWS);
  await fleet.backlogs.wait('invoices', { signal });

  const status = await fleet.status();
  const stored = status.agents.flatMap((agent) => Object.values(agent.runs)).reduce((sum, count) => sum + count);
  const size = `${Math.round((await site.redis.bytes()) / 2 ** 20)} MB`;
  const seconds = Math.round((performance.now() - started) / 1000);
  console.log(
    `${site.name}: ${number(stored)} runs, ${number(status.deadLetters)} dead letters, ${size}, in ${seconds} s`,
  );
}

export function startBacklog({ fleet }, name, size) {
  const rows = Array.from({ length: size }, (_, invoice) => ({ invoice }));
  return fleet.backlogs.start({ name, agent: agentName(0), goal: 'answer {{invoice}}', rows, maxUsd: 10_000 });
}
