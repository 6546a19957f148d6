import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { round, timeMs } from '../timing.mjs';
import { agentName } from './agents.mjs';
import { startBacklog } from './fill.mjs';

const MOST_EXPIRED = 100_000;

/** The work that grows with the fleet, on the large one. Each chore gives how many things it has dealt with. */
export async function timeBulkWork(sites) {
  const site = sites.at(-1);
  const { fleet, signal } = site;
  const queues = Array.from({ length: site.agents }, (_, index) => fleet.store.queue(agentName(index)));
  const sum = (counts) => counts.reduce((total, count) => total + count, 0);
  const countJobs = async () => sum(await Promise.all(queues.map((queue) => queue.count())));
  const countRuns = async (status) => sum((await fleet.status()).agents.map(({ runs }) => runs[status]));
  const until = async (isSo) => {
    while (!(await isSo())) await sleep(250, undefined, { signal });
  };
  const { deadLetters } = await fleet.status();
  const rows = {};
  const time = async (label, chore) => {
    let count;
    const ms = await timeMs(async () => {
      count = await chore();
    });
    const longest = await site.commands.longestMs(label);
    rows[label] = { count, seconds: round(ms / 1000), 'longest command, ms': longest };
  };

  await time('run a backlog', async () => {
    await startBacklog(site, 'large', Math.ceil(deadLetters / 50));
    return (await fleet.backlogs.wait('large', { signal })).rows.total;
  });
  await time('remove it', async () => {
    await fleet.backlogs.remove('large');
    return rows['run a backlog'].count;
  });

  // With no worker, what is redriven stays queued.
  await once(site.worker.kill('SIGKILL') && site.worker, 'exit');
  const { deadLetters: letters } = fleet;
  await time('dry run of a redrive', async () => (await letters.redrive({ all: true, dryRun: true })).count);
  await time('redrive half', async () => (await letters.redrive({ all: true, limit: deadLetters >> 1 })).count);
  await time('remove the rest', async () => (await letters.remove({ all: true })).count);
  await time('metrics, with those queued', () => site.http('GET /metrics').then(() => 1));

  // A worker that serves none of their agents sweeps, and takes none of their steps.
  const jobs = await countJobs();
  await Promise.all(queues.slice(0, 10).map((queue) => queue.drain()));
  const lost = jobs - (await countJobs());
  await site.commands.forget();
  const completed = await countRuns('completed');
  await site.startWorker({ agents: 1, first: site.agents, retentionMs: 1 });
  await time('sweep: restore lost jobs and expire runs', async () => {
    const most = Math.min(MOST_EXPIRED, completed >> 1);
    await until(async () => (await countJobs()) >= jobs && (await countRuns('completed')) <= completed - most);
    return lost + completed - (await countRuns('completed'));
  });
  console.table(rows);
}
