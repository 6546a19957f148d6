import { LIMITS } from '../../../dist/base/limits.js';
import { round, timeMs } from '../timing.mjs';
import { cpuMeter } from '../usage.mjs';
import { agentName } from './agents.mjs';
import { use } from './features.mjs';

const GOALS = {
  'a 10 MB goal': 'answer '.padEnd(LIMITS.goalBytes, 'this invoice '),
  '100 calls in a reply': 'calls 100',
  'a 16 MB result': 'bytes 16000000',
  'a 16 MB write and answer': 'file 16000000',
  '200 steps, 40 MB of results': 'steps 200',
  '1,000 sub-agents, 250 waiting': 'helpers 250',
};

/** Takes each odd run through its life, once, on the large fleet. */
export async function timeOddInputs(sites) {
  const site = sites.at(-1);
  const rows = {};
  for (const [name, goal] of Object.entries(GOALS)) {
    let run;
    const stages = {
      run: async () => {
        run = await site.run(goal);
        while (run.status === 'waiting' && run.pending.length < LIMITS.childrenAtOnce)
          run = await site.fleet.get(run.id);
      },
      ...Object.fromEntries(
        ['library', 'cli', 'http', 'page'].map((way) => [`show, ${way}`, () => use(site, 'show a run', way, run)]),
      ),
      'list, page': () => use(site, 'list', 'page'),
      cancel: () => site.fleet.cancel(run.id),
      purge: () => site.fleet.purge(run.id),
    };
    for (const [stage, act] of Object.entries(stages)) {
      // The stream of a run that waits has no end.
      if (stage === 'show, http' && run.status === 'waiting') continue;
      const redisMs = cpuMeter(site.redis.pid);
      const ms = round(await timeMs(act));
      const label = `${name}: ${stage}`;
      rows[label] = {
        ms,
        "Redis's CPU": round(redisMs()),
        'longest command': await site.commands.longestMs(label),
        status: run.status,
      };
    }
  }
  console.table(rows);
  await timeLargeRows(site);
}

async function timeLargeRows({ fleet: { backlogs }, commands, signal }) {
  const sizes = [...Array(500).fill(100_000), LIMITS.goalBytes - 100];
  const rows = sizes.map((size, id) => ({ id, text: 'answer '.padEnd(size, 'this invoice ') }));
  const ms = await timeMs(async () => {
    await backlogs.start({ name: 'odd', agent: agentName(0), rows, idColumn: 'id', goal: '{{text}}', maxUsd: 10_000 });
    await backlogs.wait('odd', { signal });
    for await (const _ of backlogs.rows('odd'));
    await backlogs.remove('odd');
  });
  const label = '500 rows of 100 KB and one of 10 MB, run, read and removed';
  console.log(`${label}: ${round(ms)} ms; the longest command took ${await commands.longestMs(label)} ms`);
}
