import { setTimeout as sleep } from 'node:timers/promises';
import { median, round, timeMs } from '../timing.mjs';
import { cpuMeter } from '../usage.mjs';

// Node collects its garbage for a while after a burst of work.
const [SETTLE_MS, IDLE_MS] = [15_000, 25_000];
const LIBRARIES = ['commander', 'zod', 'ioredis', 'pino', 'safe-stable-stringify'];

export async function timeStarts(sites, repeat) {
  const site = sites.at(-1);
  const imports = LIBRARIES.map((name) => `import '${name}';`).join('');
  const starts = {
    'node -e 0': () => site.node('-e', '0'),
    'stepherd --help': () => site.cli('--help'),
    "loading status's libraries": () => site.node('--input-type=module', '-e', imports),
    'stepherd status': () => site.cli('status'),
  };
  const times = Object.values(starts).map(() => []);
  for (let trial = 0; trial < repeat; trial += 1) {
    for (const [index, start] of Object.values(starts).entries()) times[index].push(await timeMs(start));
  }
  const [node, help, libraries, status] = times.map(median).map(Math.round);
  console.log(`--help: ${help} ms, ${round(help / node)} times the ${node} ms of "node -e 0" (the target is 2)`);
  console.log(
    `status: ${status} ms, ${round(status / libraries)} times the ${libraries} ms of loading ${LIBRARIES.join(', ')}`,
  );
}

export async function measureIdling(sites) {
  const [{ signal }] = sites;
  await sleep(SETTLE_MS, undefined, { signal });
  const meters = sites.map(({ worker, redis }) => [worker.pid, redis.pid].map(cpuMeter));
  await sleep(IDLE_MS, undefined, { signal });
  const rows = {};
  for (const [index, { name, commands }] of sites.entries()) {
    const [worker, redis] = meters[index].map((usedMs) => round((100 * usedMs()) / IDLE_MS));
    const longest = await commands.longestMs('idling');
    rows[name] = { 'idle worker, % of a core': worker, Redis: redis, 'longest command, ms': longest };
  }
  console.table(rows);
}
